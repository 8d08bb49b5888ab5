/** Gives each linked Node its annotation, labels and taints, in one write. */
import type { Machine } from "../../api/objects.ts";
import { stateOfMachine } from "../../fleet/fleet.ts";
import { pinOf } from "../../host/state.ts";
import { mergePatch } from "../../kube/merge-patch.ts";
import { labelRefusal } from "../../registration/node/labels.ts";
import { planNode } from "../../registration/node/node-plan.ts";
import { Throttle } from "../../runtime/throttle.ts";
import type { Context } from "../shared/context.ts";
import { writeNode } from "./node-write.ts";

/** Something that keeps undoing our labels gets no more of our writes than this. */
const WRITES_PER_NODE = { burst: 20, everyMs: 1000 };

export function reconcileNodes(ctx: Context): void {
  const { caches, fleet, recorder } = ctx;
  const throttle = new Throttle(WRITES_PER_NODE);

  const queue = ctx.queue("nodes", 16, async (name) => {
    const node = fleet.node(name);
    const plan = node && planNode(node, fleet);
    if (node === undefined || plan === undefined) return;
    const { machine, design } = plan;
    const refusal = labelRefusal(design);
    // An admitted host's Host shows this in its own status.
    if (refusal !== undefined && pinOf(stateOfMachine(machine, fleet)) === undefined) {
      const { metadata } = machine;
      recorder.refusal({ resource: fleet.machineKind, metadata }, refusal, `${metadata.uid} ${refusal.message}`);
    }
    const patch = mergePatch(plan.before, plan.after);
    if (patch === undefined) return;
    if (!throttle.take(name)) return queue.addAfter(name, throttle.waitMs(name));
    const written = await writeNode(ctx, node, patch);
    if (written !== undefined) caches.nodes.remember(written);
  });

  const addNodeOf = (machine: Machine | undefined) => {
    const pinned = machine && pinOf(stateOfMachine(machine, fleet))?.nodeName;
    for (const name of [machine?.status?.nodeRef?.name, pinned]) if (name !== undefined) queue.add(name);
  };
  caches.nodes.onChange((before, after) =>
    after ? queue.add(after.metadata.name) : queue.forget(before?.metadata.name ?? ""),
  );
  caches.machines.onChange((before, after) => [before, after].forEach(addNodeOf));
  caches.hosts.onChange((_, after) => addNodeOf(fleet.machine(after?.metadata.name ?? "")));
  caches.onPlacementChange((host) => addNodeOf(fleet.machine(host)));
  caches.onForeignChange((name) => fleet.node(name) && queue.add(name));
  caches.onPolicyChange(() => [...caches.machines.values()].forEach(addNodeOf));
}
