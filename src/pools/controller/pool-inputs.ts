/** What a pool's plan is made from, out of the caches. */
import type { Context } from "../../controller/shared/context.ts";
import { linkedNode } from "../../fleet/fleet.ts";
import { parseDurationMs } from "../../runtime/duration.ts";
import { DEFAULT_FAILOVER, type HostPool, type Member } from "../api/host-pool.ts";
import { type FenceVerdict, nextFence } from "../fencing/next-fence.ts";
import { candidateOf } from "../schedule/candidate.ts";
import type { Delays } from "../schedule/failover.ts";
import { memberOf, oldestFirst } from "../schedule/placement.ts";
import type { PoolInputs, PoolPlan } from "../schedule/schedule.ts";

export function inputsFor(
  { caches, fleet }: Context,
  pool: HostPool,
  promised: ReadonlyMap<string, readonly Member[]>,
  now: Date,
): PoolInputs {
  const membersOf = (each: HostPool) =>
    each.status?.members ??
    caches.hosts.find("pool", each.metadata.name).flatMap((host) => memberOf(each, host.metadata.name, host) ?? []);
  const members = membersOf(pool);
  const own = new Set(members.map(({ host }) => host));
  const pools = oldestFirst(caches.pools.values());
  const taken = new Set<string>();
  for (const [rank, other] of pools.entries()) {
    if (other === pool) continue;
    const isOlder = rank < pools.indexOf(pool);
    for (const { host } of membersOf(other)) if (isOlder || !own.has(host)) taken.add(host);
    for (const { host } of promised.get(other.metadata.name) ?? []) if (!own.has(host)) taken.add(host);
  }
  const hosts = [...caches.hosts.values()].map((host) =>
    candidateOf(host, linkedNode(fleet.machine(host.metadata.name), fleet)),
  );
  return { pool, members, hosts, taken, delays: delaysOf(pool), now };
}

function delaysOf({ spec }: HostPool): Delays {
  const { after = DEFAULT_FAILOVER.after, afterUpdate = DEFAULT_FAILOVER.afterUpdate } = spec.failover ?? {};
  return { afterMs: parseDurationMs(after) ?? Infinity, afterUpdateMs: parseDurationMs(afterUpdate) ?? Infinity };
}

export function fenceFor({ caches }: Context, inputs: PoolInputs, { unfenced }: PoolPlan): FenceVerdict {
  if (unfenced.length === 0) return {};
  return nextFence({
    ...inputs,
    unfenced,
    pools: oldestFirst(caches.pools.values()),
    nodes: [...caches.nodes.values()],
  });
}
