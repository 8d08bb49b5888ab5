/** Keeps each HostPool's members, and then its services. Labels, taints and Host statuses follow from its status. */
import { isDeepStrictEqual } from "node:util";
import type { Host } from "../../api/host.ts";
import { ANNOTATIONS } from "../../api/names.ts";
import type { Machine, Node } from "../../api/objects.ts";
import type { Context } from "../../controller/shared/context.ts";
import { writeStatus } from "../../controller/shared/writes.ts";
import { linkedNode } from "../../fleet/fleet.ts";
import { parseDurationMs } from "../../runtime/duration.ts";
import { DEFAULT_FAILOVER, HOST_POOLS, type HostPool, type Member } from "../api/host-pool.ts";
import { candidateOf } from "../schedule/candidate.ts";
import type { Delays } from "../schedule/failover.ts";
import { memberOf, oldestFirst } from "../schedule/placement.ts";
import { withMembers, withOutcome } from "../schedule/pool-status.ts";
import { planPool, type PoolPlan } from "../schedule/schedule.ts";
import type { ServiceCaches } from "./caches.ts";
import { PoolServices } from "./services.ts";

/** A plan looks at every host, so a burst of changes gets one. */
const SETTLE_MS = 200;
/** No watch of ours tells when another namespace's Service gives up a port. */
const RETRY_REFUSED_MS = 30_000;

export function reconcilePools(ctx: Context, serviceCaches: ServiceCaches): void {
  const { caches, kube } = ctx;
  const services = new PoolServices(ctx, serviceCaches);
  /** The members of each status write that is under way, or that failed and may have landed all the same. */
  const promised = new Map<string, readonly Member[]>();

  const queue = ctx.queue("pools", 4, async (name) => {
    const pool = caches.pools.get(name);
    // The garbage collector removes its services.
    if (pool === undefined || pool.metadata.deletionTimestamp) return void promised.delete(name);
    const now = new Date();
    const plan = planFor(ctx, pool, promised, now);
    if (plan.nextDeadline !== undefined) queue.addAfter(name, plan.nextDeadline - now.getTime());

    // The members are written first and alone, so that no fault in a service can hold up a failover.
    promised.set(name, plan.members);
    const scheduled = await writeStatus(kube, caches.pools, pool, withMembers(pool, plan));
    promised.delete(name);
    record(ctx, scheduled, plan);

    const report = await services.reconcile(scheduled);
    if (report.problems.some(({ reason }) => reason === "ServiceRefused")) queue.addAfter(name, RETRY_REFUSED_MS);
    await writeStatus(kube, caches.pools, scheduled, withOutcome(scheduled, plan, report, now));
  });

  const replan = () => {
    for (const { metadata } of oldestFirst(caches.pools.values())) queue.addAfter(metadata.name, SETTLE_MS);
  };
  function replanOn<T>(inputs: (object: T) => unknown): (before?: T, after?: T) => void {
    return (before, after) => {
      if (caches.pools.size > 0 && !isDeepStrictEqual(before && inputs(before), after && inputs(after))) replan();
    };
  }
  caches.pools.onChange((before, after) => {
    if (after === undefined) queue.add(before?.metadata.name ?? "");
    replan();
  });
  caches.hosts.onChange(replanOn((host: Host) => candidateOf(host, undefined)));
  caches.nodes.onChange(replanOn((node: Node) => [node.metadata.uid, candidateOf({ metadata: { name: "" } }, node)]));
  caches.machines.onChange(
    replanOn(({ metadata, status }: Machine) => [
      metadata.annotations?.[ANNOTATIONS.sshHostKeys],
      status?.addresses,
      status?.nodeRef,
    ]),
  );
  serviceCaches.onChange(replan);
}

function planFor(
  { caches, fleet }: Context,
  pool: HostPool,
  promised: ReadonlyMap<string, readonly Member[]>,
  now: Date,
): PoolPlan {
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
  return planPool({ pool, members, hosts, taken, delays: delaysOf(pool), now });
}

function delaysOf({ spec }: HostPool): Delays {
  const { after = DEFAULT_FAILOVER.after, afterUpdate = DEFAULT_FAILOVER.afterUpdate } = spec.failover ?? {};
  return { afterMs: parseDurationMs(after) ?? Infinity, afterUpdateMs: parseDurationMs(afterUpdate) ?? Infinity };
}

function record({ recorder }: Context, { metadata }: HostPool, { moves }: PoolPlan): void {
  const subject = { resource: HOST_POOLS, metadata };
  for (const { kind, message } of moves) {
    // A new pool adds thousands at once, and its status lists them.
    if (kind === "Added") recorder.note(subject, kind, message);
    else recorder.action(subject, kind, message);
  }
}
