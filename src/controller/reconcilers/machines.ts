/** Promotes and links every Machine, with or without a Host. */
import { isDeepStrictEqual } from "node:util";
import { type Machine, type Node, timestamp } from "../../api/objects.ts";
import { claimedBy, heldBy } from "../../fleet/live/caches.ts";
import { listedAddresses } from "../../host/claims.ts";
import { hasStatus } from "../../kube/api-error.ts";
import { mergePatch } from "../../kube/merge-patch.ts";
import { keyOf } from "../../kube/store.ts";
import { isTended, planMachine } from "../../registration/machine/machine-status.ts";
import { Throttle } from "../../runtime/throttle.ts";
import type { Context } from "../shared/context.ts";
import { writeStatus } from "../shared/writes.ts";
import { recordClaim } from "./claim-record.ts";

/** A host that rewrites its annotations in a loop gets no more of our writes than this. */
const WRITES_PER_MACHINE = { burst: 20, everyMs: 1000 };
const COUNT_AGAIN_AFTER_MS = 10 * 60_000;

export function reconcileMachines(ctx: Context): void {
  const { caches, fleet, kube, recorder } = ctx;
  const throttle = new Throttle(WRITES_PER_MACHINE);

  const queue = ctx.queue("machines", 16, async (key) => {
    const machine = caches.machines.get(key);
    if (machine === undefined || !isTended(machine, fleet)) return;
    const now = new Date();
    const { status, refusals } = planMachine(machine, fleet, now);
    if (refusals.some(({ reason }) => reason === "TooManyAddresses")) queue.addAfter(key, COUNT_AGAIN_AFTER_MS);
    if (mergePatch(machine.status, status) === undefined) return;
    if (!throttle.take(key)) return queue.addAfter(key, throttle.waitMs(key));
    const recording = recordClaim(ctx, machine, status, now);
    if (recording !== undefined) return recording.then(() => queue.add(key));

    const isRelinked = status.nodeRef !== machine.status?.nodeRef;
    // The promise stands until the Machine changes or the write is known to have failed: one that timed out may land.
    fleet.promised.set(key, { metadata: machine.metadata, status: { addresses: status.addresses } });
    try {
      await writeStatus(
        kube,
        caches.machines,
        machine,
        isRelinked ? { ...status, lastUpdated: timestamp(now) } : status,
      );
    } catch (error) {
      if (hasStatus(error, 403, 404, 409, 422, 429)) fleet.promised.set(key, undefined);
      throw error;
    }
    const known = machine.status?.conditions?.map(({ reason }) => reason) ?? [];
    for (const refusal of refusals.filter(({ reason }) => !known.includes(reason))) {
      recorder.refusal({ resource: fleet.machineKind, metadata: machine.metadata }, refusal);
    }
  });

  const add = (machines: Iterable<Machine>, except?: string) => {
    for (const { metadata } of machines) if (keyOf(metadata) !== except) queue.add(keyOf(metadata));
  };
  const addConcerned = (addresses: readonly string[], except?: string) => {
    for (const address of new Set(addresses)) {
      add(caches.machines.find("holds", address), except);
      add(fleet.machinesClaiming(address), except);
    }
  };

  caches.machines.onChange((before, after) => {
    const key = keyOf((after ?? before)?.metadata ?? { name: "" });
    fleet.promised.set(key, undefined);
    if (after === undefined) queue.forget(key);
    else queue.add(key);
    addConcerned([...heldBy(before), ...heldBy(after), ...claimedBy(after)], key);
    add(fleet.machinesWithProviderID(before?.spec?.providerID ?? ""), key);
  });
  fleet.promised.onChange((before) => before && addConcerned(heldBy(before), keyOf(before.metadata)));

  caches.nodes.onChange((before, after) => {
    if (isDeepStrictEqual(linkInputs(before), linkInputs(after))) return;
    const name = (after ?? before)?.metadata.name ?? "";
    addConcerned([name, ...heldBy(before), ...heldBy(after)]);
    add(fleet.machinesLinkedTo(name));
    for (const node of [before, after]) add(fleet.machinesWithProviderID(node?.spec?.providerID ?? ""));
    const host = fleet.hostOfNode(name);
    if (host !== undefined) queue.add(caches.machineKey(host.metadata.name));
  });

  caches.hosts.onChange((before, after) => {
    const name = (after ?? before)?.metadata.name ?? "";
    if (fleet.machine(name) !== undefined) queue.add(caches.machineKey(name));
    addConcerned([name, before?.status?.nodeName ?? name, after?.status?.nodeName ?? name]);
    addConcerned([...listedAddresses(before), ...listedAddresses(after)]);
  });
  caches.onRetirement((name) => fleet.machine(name) && queue.add(caches.machineKey(name)));
  caches.onForeignChange((value) => addConcerned([value]));
  caches.onPolicyChange(() => add(caches.machines.values()));
}

/** Kubelets report all day, and nearly nothing that they report bears on a link. */
function linkInputs(node: Node | undefined): unknown {
  return [node?.metadata.uid, node?.spec?.providerID, node?.status?.addresses, node?.status?.nodeInfo];
}
