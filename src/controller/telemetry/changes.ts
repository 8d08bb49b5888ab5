/** What the controller would do to Machines, Nodes and CSRs as they are now, in words. It writes nothing. */
import { ANNOTATIONS } from "../../api/names.ts";
import type { Machine, MachineStatus, Node } from "../../api/objects.ts";
import type { Refusal } from "../../api/refusal.ts";
import { CachedFleet } from "../../fleet/live/cached-fleet.ts";
import type { Caches } from "../../fleet/live/caches.ts";
import { contentOf } from "../../fleet/live/csr-content.ts";
import { mergePatch } from "../../kube/merge-patch.ts";
import { keyOf } from "../../kube/store.ts";
import { judgeCsr } from "../../registration/csr/approve.ts";
import { isTended, planMachine } from "../../registration/machine/machine-status.ts";
import { labelRefusal, taintId } from "../../registration/node/labels.ts";
import { planNode } from "../../registration/node/node-plan.ts";

export function describeChanges(live: Caches): string[] {
  // Each plan is played into a copy, so that later ones see its result as they would in the running controller.
  const caches = live.copy();
  const fleet = new CachedFleet(caches);
  const lines: string[] = [];
  const report = (subject: string, changes: readonly string[]) => lines.push(...changes.map((c) => `${subject}: ${c}`));

  const refusals = settleMachines(caches, fleet);
  for (const { metadata, status } of live.machines.values()) {
    const key = keyOf(metadata);
    report(`Machine ${key}`, [
      ...differences(summary(status), summary(caches.machines.get(key)?.status)),
      ...(refusals.get(key) ?? []).map(wouldBeRefused),
    ]);
  }
  for (const node of live.nodes.values()) report(`Node ${node.metadata.name}`, nodeChanges(node, fleet));
  for (const csr of live.csrs.values()) {
    const verdict = judgeCsr(csr, contentOf, fleet);
    const subject = `CSR ${csr.metadata.name}`;
    if (verdict.action === "approve") report(subject, [`would be approved: ${verdict.evidence}`]);
    else if (verdict.action !== "leave") report(subject, [wouldBeRefused(verdict.refusal)]);
  }
  return lines;
}

/** Far more than any fleet needs: a round frees every address that is waited for, and the next gives it away. */
const MAX_ROUNDS = 10;

/** One Machine's write can free an address or a Node for another, so this plans until nothing moves. */
function settleMachines(caches: Caches, fleet: CachedFleet): Map<string, readonly Refusal[]> {
  const refusals = new Map<string, readonly Refusal[]>();
  const now = new Date();
  for (let round = 0, hasMoved = true; hasMoved && round < MAX_ROUNDS; round++) {
    hasMoved = false;
    for (const machine of caches.machines.values()) {
      if (!isTended(machine, fleet)) continue;
      const plan = planMachine(machine, fleet, now);
      refusals.set(keyOf(machine.metadata), plan.refusals);
      if (mergePatch(machine.status, plan.status) === undefined) continue;
      caches.machines.set(keyOf(machine.metadata), { ...machine, status: plan.status });
      hasMoved = true;
    }
  }
  return refusals;
}

function wouldBeRefused({ reason, message }: Refusal): string {
  return `would be refused (${reason}): ${message}`;
}

type Summary = Readonly<Record<string, string | undefined>>;

function summary(status: Machine["status"]): Summary {
  const { addresses = [], nodeRef, phase, providerStatus }: MachineStatus = status ?? {};
  return {
    addresses: addresses.map(({ type, address }) => `${type} ${address}`).join(", ") || undefined,
    nodeRef: nodeRef && `${nodeRef.name} (${nodeRef.uid})`,
    phase,
    providerStatus: providerStatus && JSON.stringify(providerStatus, Object.keys(providerStatus).toSorted()),
  };
}

function nodeChanges(node: Node, fleet: CachedFleet): string[] {
  const plan = planNode(node, fleet);
  if (plan === undefined) return [];
  const [before = {}, after = {}] = [plan.before, plan.after].map(({ metadata, spec }): Summary => {
    const prefixed = (kind: string, map: Summary) =>
      Object.entries(map).map(([key, value]) => [`${kind} ${key}`, value]);
    const taints = Object.fromEntries(spec.taints.map((taint) => [taintId(taint), taint.value ?? ""]));
    const entries = [
      prefixed("label", metadata.labels),
      // Like a Machine's conditions, the record of our keys is bookkeeping, and would bury what matters.
      prefixed("annotation", { ...metadata.annotations, [ANNOTATIONS.owned]: undefined }),
      prefixed("taint", taints),
    ];
    return Object.fromEntries(entries.flat()) as Summary;
  });
  const refusal = labelRefusal(plan.design);
  return [...differences(before, after), ...(refusal ? [wouldBeRefused(refusal)] : [])];
}

function differences(before: Summary, after: Summary): string[] {
  const shown = (value: string | undefined) => (value === undefined ? "none" : `"${value}"`);
  return Object.keys(mergePatch(before, after) ?? {}).map(
    (field) => `${field} would change from ${shown(before[field])} to ${shown(after[field])}`,
  );
}
