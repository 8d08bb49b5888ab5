/** What the controller would do to Machines, Nodes and CSRs as they are now, in words. It writes nothing. */
import type { Machine, MachineStatus, Node } from "../api/objects.ts";
import { mergePatch } from "../kube/merge-patch.ts";
import { keyOf } from "../kube/store.ts";
import { judgeCsr } from "../registration/approve.ts";
import { taintId } from "../registration/labels.ts";
import { planMachine } from "../registration/machine-status.ts";
import { planNode } from "../registration/node-plan.ts";
import { CachedFleet } from "./cached-fleet.ts";
import type { Caches } from "./caches.ts";
import { contentOf } from "./csrs.ts";

export function describeChanges(live: Caches): string[] {
  // Each plan is played into a copy, so that later ones see its result as they would in the running controller.
  const caches = live.copy();
  const fleet = new CachedFleet(caches);
  const lines: string[] = [];
  const report = (subject: string, changes: readonly string[]) => lines.push(...changes.map((c) => `${subject}: ${c}`));

  for (const machine of live.machines.values()) {
    if (machine.metadata.deletionTimestamp) continue;
    const { status, refusals } = planMachine(machine, fleet, new Date());
    caches.machines.set(keyOf(machine.metadata), { ...machine, status });
    const refused = refusals.map(({ reason, message }) => `would be refused (${reason}): ${message}`);
    report(`Machine ${keyOf(machine.metadata)}`, [
      ...differences(summary(machine.status), summary(status)),
      ...refused,
    ]);
  }
  for (const node of live.nodes.values()) report(`Node ${node.metadata.name}`, nodeChanges(node, fleet));
  for (const csr of live.csrs.values()) {
    const verdict = judgeCsr(csr, contentOf, fleet);
    const subject = `CSR ${csr.metadata.name}`;
    if (verdict.action === "approve") report(subject, [`would be approved: ${verdict.evidence}`]);
    else if (verdict.action !== "leave")
      report(subject, [`would be refused (${verdict.refusal.reason}): ${verdict.refusal.message}`]);
  }
  return lines;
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
      prefixed("annotation", metadata.annotations),
      prefixed("taint", taints),
    ];
    return Object.fromEntries(entries.flat()) as Summary;
  });
  return differences(before, after);
}

function differences(before: Summary, after: Summary): string[] {
  const shown = (value: string | undefined) => (value === undefined ? "none" : `"${value}"`);
  return Object.keys(mergePatch(before, after) ?? {}).map(
    (field) => `${field} would change from ${shown(before[field])} to ${shown(after[field])}`,
  );
}
