/** Asks for kubelet's client certificate with the host's own account, which is what binds it to this host. */
import { CLIENT_SIGNER } from "../../src/api/names.ts";
import type { Csr } from "../../src/api/objects.ts";
import { CSRS } from "../../src/api/resources.ts";
import type { Kube } from "../../src/kube/client.ts";
import { generateKey } from "../../src/pki/keys.ts";
import { makeClientCsr } from "../../src/pki/make-csr.ts";
import { writeClientCertificate } from "../host/kubelet-files.ts";
import { type Attempt, StartOver } from "./attempt.ts";
import { awaitObject } from "./await-object.ts";

const SAY_UNISSUED_AFTER_MS = 1000;

export async function fetchCertificate(
  { disk, progress, signal }: Attempt,
  kube: Kube,
  nodeName: string,
): Promise<void> {
  const key = generateKey();
  const request = Buffer.from(makeClientCsr(nodeName, key)).toString("base64");
  const spec = { request, signerName: CLIENT_SIGNER, usages: ["digital signature", "client auth"] };
  const filed = await kube.create(CSRS, { metadata: { name: "", generateName: "rollcall-" }, spec }, { signal });

  const message = `CSR ${filed.metadata.name} is not approved and signed yet`;
  const waiting = { state: "Waiting", reason: "AwaitingCertificate", message } as const;
  const patience = setTimeout(() => progress.report(waiting), SAY_UNISSUED_AFTER_MS);
  const conclude = ({ status }: Csr) => {
    const refusal = status?.conditions?.find(({ type }) => type === "Denied" || type === "Failed");
    if (refusal === undefined) return status?.certificate;
    progress.report({ state: "Refused", reason: refusal.reason ?? refusal.type, message: refusal.message ?? "" });
    throw new StartOver();
  };
  const certificate = await awaitObject(kube, CSRS, filed, signal, conclude).finally(() => clearTimeout(patience));
  writeClientCertificate(disk, Buffer.from(certificate, "base64").toString(), key, kube.transport.serverNow());
}
