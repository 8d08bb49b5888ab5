/** What the agent does about its node name being cut off, and let back in. */
import { nameAfter, NODE_USER_PREFIX, POLICIES } from "../../src/api/names.ts";
import { NODES } from "../../src/api/resources.ts";
import { hasStatus } from "../../src/kube/api-error.ts";
import type { Kube } from "../../src/kube/client.ts";
import { backoffMs, jitter, sleep } from "../../src/runtime/backoff.ts";
import { deadline } from "../../src/runtime/deadline.ts";
import type { Disk } from "../host/disk.ts";
import { readKubeletCertificate } from "../host/kubelet-files.ts";
import type { Attempt } from "./attempt.ts";
import { nodeCredential, readKubeconfig } from "./credentials.ts";

const WATCH_SECONDS = 30 * 60;
const RETRY = { firstMs: 2000, maxMs: 60_000 };
const WRITE_ACCESS = { atMostMs: 30_000, lookEveryMs: 100 };

export function isRevoked(error: unknown): boolean {
  return hasStatus(error, 403, 422) && error.message.includes(`'${POLICIES.revoked}'`);
}

/** Runs the task with kubelet's present certificate, if it has one. */
async function asKubelet<T>(disk: Disk, task: (kube: Kube, nodeName: string) => Promise<T>): Promise<T | undefined> {
  const certificate = readKubeletCertificate(disk, "client");
  const nodeName = nameAfter(NODE_USER_PREFIX, certificate?.commonName);
  if (certificate === undefined || nodeName === undefined) return undefined;
  const { kube } = nodeCredential(readKubeconfig(disk), certificate);
  return task(kube, nodeName).finally(() => kube.transport.close());
}

function isRefused(kube: Kube, name: string, signal: AbortSignal): Promise<boolean> {
  return kube.create(NODES, { metadata: { name } }, { dryRun: true, signal }).then(() => false, isRevoked);
}

/** The controller lifts a cut-off once it has seen the new certificate, and the API server follows within a second. */
export async function awaitWriteAccess({ disk, signal }: Attempt): Promise<void> {
  const giveUp = deadline(WRITE_ACCESS.atMostMs, signal);
  await asKubelet(disk, async (kube, name) => {
    while (!giveUp.aborted && (await isRefused(kube, name, signal))) await sleep(WRITE_ACCESS.lookEveryMs, giveUp);
  });
}

/**
 * Calls back whenever the host is found to be cut off. The check-in that follows is refused until the block is undone,
 * and so learns of that at once. Never rejects.
 */
export async function followOwnNode(disk: Disk, signal: AbortSignal, onCutOff: () => Promise<void>): Promise<void> {
  // A cut-off always deletes the Node, so one idle watch is enough to notice it.
  const watch = async (kube: Kube, name: string) => {
    const node = await kube.get(NODES, { name }, { notOlderThan: "0", signal });
    if (node === undefined && (await isRefused(kube, name, signal))) return "cut off";
    const timeoutSeconds = Math.ceil(jitter(WATCH_SECONDS));
    const options = { fieldSelector: `metadata.name=${name}`, resourceVersion: "0", timeoutSeconds, signal };
    for await (const { type } of kube.watch(NODES, options)) if (type === "DELETED") break;
    return "look again";
  };
  for (let failures = 0; !signal.aborted; await sleep(backoffMs(failures, RETRY), signal)) {
    // The agent's check-ins report whatever keeps it from the API server.
    const outcome = await asKubelet(disk, watch).catch(() => undefined);
    failures = outcome === "look again" ? 0 : failures + 1;
    if (outcome === "cut off") await onCutOff();
  }
}
