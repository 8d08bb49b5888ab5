/** Making a Host's Machine, and keeping the copy of the Host on it. The caller holds the Host's lock. */
import { type Host, HOSTS } from "../../api/host.ts";
import { ANNOTATIONS } from "../../api/names.ts";
import type { Machine } from "../../api/objects.ts";
import { copyAnnotations, readCopy } from "../../host/copy.ts";
import { pinOf, type Target } from "../../host/state.ts";
import { annotationChanges, fulfilledReplacement } from "../../host/upkeep.ts";
import { lostMachine } from "../../registration/lost-machine.ts";
import { unexplained } from "../../registration/node/node-plan.ts";
import type { Context } from "../shared/context.ts";

export async function copyOntoMachine(ctx: Context, host: Host): Promise<void> {
  const records = ctx.fleet.records(host.metadata.name);
  await annotateMachine(ctx, records.machine, annotationChanges(host, records));
}

export async function annotateMachine(
  { kube, caches, fleet }: Context,
  machine: Machine | undefined,
  annotations: Record<string, string | null>,
): Promise<void> {
  if (machine === undefined || Object.keys(annotations).length === 0) return;
  // Not conditional: these annotations have one writer, and a host that keeps changing its claim must not be able to
  // put off the record of its own block.
  const { name, namespace } = machine.metadata;
  caches.machines.remember(await kube.patch(fleet.machineKind, { name, namespace }, { metadata: { annotations } }));
}

/** `deleted` is the Machine as it was, if this controller saw it go. */
export async function ensureMachine(ctx: Context, host: Host, deleted?: Machine): Promise<void> {
  const { kube, caches, fleet, recorder } = ctx;
  const { name } = host.metadata;
  const subject = { resource: HOSTS, metadata: host.metadata };
  const replacement = fulfilledReplacement(host);
  const existing = fleet.machine(name);
  if (existing !== undefined && existing.metadata.uid !== replacement?.machineUID) return copyOntoMachine(ctx, host);

  // The stock approver's two hours run from the Machine's creation, so it is made anew only now that the host is here.
  if (existing !== undefined) {
    await kube.delete(fleet.machineKind, existing.metadata);
    if (fleet.machine(name) === existing) caches.machines.set(caches.machineKey(name), undefined);
    recorder.action(subject, "MachineDeleted", `deleted the old Machine, for the replacement by ${replacement?.by}`);
  }
  const hadClaim = host.status?.addresses !== undefined;
  const {
    labels,
    annotations,
    spec = {},
  } = (hadClaim ? lostMachine(host, deleted, fleet) : replacement?.machine) ?? {};
  const copy = copyAnnotations(host, pinOf(fleet.state(name)), deleted);
  const metadata = { name, namespace: fleet.machineKind.namespace, labels, annotations: { ...annotations, ...copy } };
  caches.machines.remember(await kube.create(fleet.machineKind, { metadata, spec }));
  if (hadClaim) recorder.action(subject, "MachineRestored", `made Machine ${name} again, after it was deleted`);
}

/** Release 0.1.0 did not copy a Host's role, labels and taints. Where that Host is deleted, its Node still has them. */
export async function completeCopy(ctx: Context, { machine, node }: Target): Promise<void> {
  const copy = readCopy(machine);
  if (copy === undefined || copy.listing !== undefined || machine === undefined || node === undefined) return;
  const { labels: nodeLabels, taints } = unexplained(node, machine, ctx.fleet);
  const completed = { ...copy, listing: { nodeLabels, taints } };
  await annotateMachine(ctx, machine, { [ANNOTATIONS.pin]: JSON.stringify(completed) });
}
