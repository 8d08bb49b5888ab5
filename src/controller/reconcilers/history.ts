/** Records admissions and the kubelet certificates that somebody else approved, and keeps the history within its limit. */
import { approvalReason, isApprovedByOthers } from "../../api/csr.ts";
import type { Host } from "../../api/host.ts";
import { quote } from "../../api/refusal.ts";
import { FOREIGN_APPROVAL, pruneHistory } from "../../history/prune.ts";
import { recordHistory } from "../../history/record.ts";
import { checkMetal3 } from "../../host/metal3.ts";
import { ownerOf } from "../../host/names.ts";
import { recordedPin, unrecordedPin } from "../../host/pin.ts";
import { Throttle } from "../../runtime/throttle.ts";
import type { Context } from "../shared/context.ts";

const PRUNE_EVERY_MS = 10 * 60_000;
/** Where something approves every CSR, anyone can cause these. */
const FOREIGN_APPROVALS = { burst: 1000, everyMs: 10_000 };

export function reconcileHistory(ctx: Context): void {
  const { caches, fleet, kube } = ctx;
  const throttle = new Throttle(FOREIGN_APPROVALS);
  const approvals = ctx.queue("foreign-approvals", 1, async (name) => {
    await ctx.backgroundWrites.awaitTurn();
    const csr = caches.csrs.get(name);
    // Without the admission policies this is a controller for annotated Machines, whose approver is always another.
    if (csr?.certifiedNode === undefined || caches.revocations.size === 0) return;
    if (checkMetal3(csr.certifiedNode, fleet) !== undefined) return;
    if (!throttle.take()) return approvals.addAfter(name, throttle.waitMs());
    const { certifiedNode, metadata, spec } = csr;
    const detail = `CSR ${quote(name)} of ${spec.username} got a certificate for ${certifiedNode}, with the reason ${quote(approvalReason(csr))}`;
    const deed = { action: FOREIGN_APPROVAL, detail, at: metadata.creationTimestamp, once: metadata.uid };
    await recordHistory(kube, { host: ownerOf(certifiedNode, fleet), ...deed });
  });
  caches.csrs.onChange((before, after) => {
    if (after === undefined) approvals.forget(before?.metadata.name ?? "");
    else if (after.certifiedNode !== undefined && isApprovedByOthers(after)) approvals.add(after.metadata.name);
  });

  // A host that is replaced or removed just after its admission gets no next status, with which that is recorded.
  const overtaken = new Map<string, Host>();
  const admissions = ctx.queue("overtaken-admissions", 1, async (key) => {
    const host = overtaken.get(key);
    if (host !== undefined) await recordAdmissionInHistory(ctx, host);
    overtaken.delete(key);
  });
  caches.hosts.onChange((before, after) => {
    const key = unrecordedPin(before)?.keyFingerprint;
    if (before === undefined || key === undefined || key === recordedPin(after)?.keyFingerprint) return;
    overtaken.set(key, before);
    admissions.add(key);
  });

  const pruning = ctx.queue("history", 1, async (key) => {
    pruning.addAfter(key, PRUNE_EVERY_MS);
    if (fleet.policy.exists) await pruneHistory(kube, fleet.policy.historyLimit);
  });
  caches.onPolicyChange(() => pruning.add("limit"));
}

/** This comes with the Host's next status, which says that it is done, so that no join waits for it. */
export async function recordAdmissionInHistory({ kube }: Context, host: Host): Promise<void> {
  const pin = unrecordedPin(host);
  if (pin === undefined) return;
  const { keyFingerprint: once, admittedBy, admittedAt: at } = pin;
  const detail = `pinned the key ${once} by ${admittedBy}${pin.tpm === undefined ? "" : `, with the TPM ${pin.tpm}`}`;
  await recordHistory(kube, { host: host.metadata.name, action: "Admitted", detail, at, once });
}
