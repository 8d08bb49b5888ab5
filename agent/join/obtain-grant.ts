/** Says who this host is, with the best credential that it has, and gets the host's own token. */
import type { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import type { Grant, Statement } from "../../src/api/enrolment.ts";
import { NODE_USER_PREFIX } from "../../src/api/names.ts";
import { timestamp } from "../../src/api/objects.ts";
import { hasStatus } from "../../src/kube/api-error.ts";
import type { Kube } from "../../src/kube/client.ts";
import { fingerprintOf, pointOf } from "../../src/pki/keys.ts";
import { discoverFacts } from "../discover/facts.ts";
import type { Disk } from "../host/disk.ts";
import { loadOrCreateHostKey } from "../host/host-key.ts";
import { type KubeletCertificate, readKubeletCertificate } from "../host/kubelet-files.ts";
import type { Attempt } from "./attempt.ts";
import { bootstrapCredential, type Credential, nodeCredential } from "./credentials.ts";
import { isRevoked } from "./cut-off.ts";
import { enrol } from "./enrol.ts";

const JOIN_SECRET = "/etc/rollcall/join-secret";

export interface Enrolment {
  readonly credential: Credential;
  readonly grant: Grant;
  /** Kubelet's certificate, if the API server would not take it. Whatever its dates say, it is of no use. */
  readonly rejected?: KubeletCertificate;
}

/**
 * Kubelet's credential comes first, since it can get a running node adopted. The API server says if it still holds.
 * Each client is added to `opened`, for the caller to close.
 */
export async function obtainGrant(attempt: Attempt, config: KubeConfig, opened: Kube[]): Promise<Enrolment> {
  const { disk, progress } = attempt;
  const hostKey = loadOrCreateHostKey(disk);
  progress.fingerprint = fingerprintOf(pointOf(hostKey));
  const client = readKubeletCertificate(disk, "client");
  const statement = await describeHost(disk, client);
  const enrolAs = async (credential: Credential) => {
    opened.push(credential.kube);
    const grant = await enrol(attempt, credential, hostKey, statement);
    attempt.tpm.release();
    return { credential, grant };
  };
  if (!client?.commonName?.startsWith(NODE_USER_PREFIX)) return enrolAs(bootstrapCredential(config));
  try {
    return await enrolAs(nodeCredential(config, client));
  } catch (error) {
    if (!hasStatus(error, 401) && !isRevoked(error)) throw error;
    return { ...(await enrolAs(bootstrapCredential(config))), rejected: client };
  }
}

async function describeHost(disk: Disk, client: KubeletCertificate | undefined): Promise<Statement> {
  const { nodeName, addresses, hardware, formerBoard } = await discoverFacts(disk);
  const serving = readKubeletCertificate(disk, "server");
  return {
    nodeName,
    address: addresses[0],
    hardware,
    formerBoard,
    secret: disk.read(JOIN_SECRET)?.trim() || undefined,
    clientCertificateExpiresAt: client && timestamp(client.expiresAt),
    servingCertificateExpiresAt: serving && timestamp(serving.expiresAt),
  };
}
