import { NODES } from "../../api/resources.ts";
import type { Context } from "../../controller/shared/context.ts";
import { linkedNode } from "../../fleet/fleet.ts";
import type { WorkQueue } from "../../kube/work-queue.ts";
import { HOST_POOLS } from "../api/host-pool.ts";
import { whyEnded, withFence, withoutFenceTaint } from "../fencing/fence-record.ts";
import { changeStatus } from "./status-change.ts";

/** Takes our taint off a host that is back, and then forgets its fence. Gives a queue of pools' names. */
export function endFences(ctx: Context): WorkQueue {
  const { kube, caches, fleet, recorder } = ctx;
  return ctx.queue("fence-ends", 1, async (name) => {
    const { metadata, status } = caches.pools.get(name) ?? { metadata: { name } };
    for (const fence of status?.fences ?? []) {
      const node = linkedNode(fleet.machine(fence.host), fleet);
      const cause = whyEnded(fleet.records(fence.host), node);
      if (cause === undefined) continue;
      const taints = withoutFenceTaint(node, fence);
      if (node && taints) caches.nodes.remember(await kube.patch(NODES, node.metadata, { spec: { taints } }));
      await changeStatus(ctx, name, (pool) => withFence(pool.status, fence.host, undefined));
      const message = `the fence of ${fence.host} from ${fence.since} has ended: ${cause}`;
      recorder.action({ resource: HOST_POOLS, metadata }, "FenceEnded", message);
    }
  });
}
