/** One attempt to register: enrol, annotate, and fetch kubelet's certificate if it needs one. */
import { CONDITIONS, findCondition } from "../../src/api/conditions.ts";
import type { Grant } from "../../src/api/enrolment.ts";
import { NODE_USER_PREFIX } from "../../src/api/names.ts";
import type { Machine } from "../../src/api/objects.ts";
import type { Kube } from "../../src/kube/client.ts";
import type { Family } from "../../src/net/address.ts";
import { sleep } from "../../src/runtime/backoff.ts";
import { discoverFacts, type Facts } from "../discover/facts.ts";
import { discoverFqdn } from "../discover/fqdn.ts";
import type { Disk } from "../host/disk.ts";
import {
  deliverKubeletRestart,
  type KubeletCertificate,
  readKubeletCertificate,
  requestKubeletRestart,
} from "../host/kubelet-files.ts";
import { annotate, awaitPromotion, claimOf } from "./annotate.ts";
import type { Attempt } from "./attempt.ts";
import { hostClient, readKubeconfig } from "./credentials.ts";
import { awaitWriteAccess } from "./cut-off.ts";
import { fetchCertificate } from "./fetch-certificate.ts";
import { obtainGrant } from "./obtain-grant.ts";
import { takeName } from "./take-name.ts";

const PREFERRED_FAMILY = { atMostMs: 10_000, lookEveryMs: 200 };

export interface Registration {
  readonly grant: Omit<Grant, "token">;
  /** As they were promoted. */
  readonly facts: Facts;
  readonly serverNow: () => Date;
}

/** Runs while the host's token is at hand, after kubelet has been let go. */
export type Afterwards = (kube: Kube, grant: Registration["grant"], machine: Machine) => Promise<void>;

export async function join(attempt: Attempt, afterwards?: Afterwards): Promise<Registration> {
  const { disk, progress, signal } = attempt;
  deliverKubeletRestart(disk);
  const config = readKubeconfig(disk);
  const opened: Kube[] = [];
  try {
    const { credential, grant: fullGrant, rejected } = await obtainGrant(attempt, config, opened);
    const { token, ...grant } = fullGrant;
    const kube = hostClient(config, credential, token);
    opened.push(kube);

    await takeName(attempt, grant.nodeName);
    const facts = await awaitAddresses(attempt, grant.families);
    const fqdn = await discoverFqdn(disk, facts.nodeName, facts.addresses[0]);
    const annotated = await annotate(kube, grant, claimOf(facts, fqdn), signal);
    const machine = await awaitPromotion(attempt, kube, grant.machines, annotated, facts);

    const registration = { grant, facts, serverNow: () => kube.transport.serverNow() };
    // The certificate on disk may be one of those that stay cut off.
    const unusable = grant.wasCutOff ? readKubeletCertificate(disk, "client") : rejected;
    if (needsCertificate(disk, registration, unusable)) await fetchCertificate(attempt, kube, facts.nodeName);
    else if (unusable !== undefined && grant.wasCutOff) requestKubeletRestart(disk);
    if (grant.wasCutOff) await awaitWriteAccess(attempt);
    const refusal = findCondition(machine, CONDITIONS.addressesValid)?.message;
    const doubt = refusal || (facts.isTemporary && "that address is temporary: set kubelet's node IP");
    const message = `${facts.nodeName} at ${facts.addresses.join(", ")}${doubt ? `, although ${doubt}` : ""}`;
    progress.report({ state: "Registered", message });
    await afterwards?.(kube, grant, machine);
    return registration;
  } finally {
    for (const kube of opened) kube.transport.close();
  }
}

/** By the API server's clock, so that a host with a wrong one neither keeps a dead certificate nor drops a good one. */
export function needsCertificate(disk: Disk, registration: Registration, rejected?: KubeletCertificate): boolean {
  const { grant, facts, serverNow } = registration;
  if (grant.certificates !== "Rollcall") return false;
  const current = readKubeletCertificate(disk, "client");
  if (current?.commonName !== NODE_USER_PREFIX + facts.nodeName) return true;
  return current.expiresAt <= serverNow() || current.pem === rejected?.pem;
}

/** Waits for a first address without end, since an empty claim is never right, and for the right family for a while. */
async function awaitAddresses({ disk, progress, signal }: Attempt, families: readonly Family[]): Promise<Facts> {
  const began = performance.now();
  for (;;) {
    const facts = await discoverFacts(disk, families);
    const hasAddress = facts.addresses.length > 0;
    if (facts.isComplete || (hasAddress && performance.now() - began > PREFERRED_FAMILY.atMostMs)) return facts;
    const message = hasAddress
      ? `the host has only ${facts.addresses.join()} so far`
      : "no link with a default route has an address";
    progress.report({ state: "Waiting", reason: "AwaitingAddress", message });
    await sleep(PREFERRED_FAMILY.lookEveryMs, signal);
    signal.throwIfAborted();
  }
}
