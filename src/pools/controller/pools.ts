/** Keeps each HostPool's members, and then its services. Labels, taints and Host statuses follow from its status. */
import { isDeepStrictEqual } from "node:util";
import type { Host } from "../../api/host.ts";
import { ANNOTATIONS } from "../../api/names.ts";
import type { Machine, Node } from "../../api/objects.ts";
import type { Context } from "../../controller/shared/context.ts";
import { writeStatus } from "../../controller/shared/writes.ts";
import { Logins } from "../../redfish/logins.ts";
import { DIRECT } from "../../redfish/route.ts";
import { HOST_POOLS, type HostPool, type Member } from "../api/host-pool.ts";
import { whyNotFenceable } from "../fencing/bmc-checks.ts";
import { candidateOf } from "../schedule/candidate.ts";
import { oldestFirst } from "../schedule/placement.ts";
import { withMembers, withOutcome } from "../schedule/pool-status.ts";
import { planPool, type PoolPlan } from "../schedule/schedule.ts";
import { checkBmcs } from "./bmc-checker.ts";
import type { ServiceCaches } from "./caches.ts";
import { endFences } from "./fence-ends.ts";
import { Fencer } from "./fencer.ts";
import { fenceFor, inputsFor } from "./pool-inputs.ts";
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

  const logins = new Logins(DIRECT);
  const [bmcChecks, fenceEnds] = [checkBmcs(ctx, logins), endFences(ctx)];
  const fencer = new Fencer(ctx, logins, (pool) => {
    const inputs = inputsFor(ctx, pool, promised, new Date());
    return fenceFor(ctx, inputs, planPool(inputs)).target;
  });

  const queue = ctx.queue("pools", 4, async (name) => {
    const pool = caches.pools.get(name);
    if (pool === undefined || pool.metadata.deletionTimestamp) {
      // The garbage collector removes its services.
      promised.delete(name);
      return fencer.follow(name, undefined);
    }
    const now = new Date();
    const inputs = inputsFor(ctx, pool, promised, now);
    const plan = planPool(inputs);
    const { target, awaited } = fenceFor(ctx, inputs, plan);
    if (plan.nextDeadline !== undefined) queue.addAfter(name, plan.nextDeadline - now.getTime());

    // The members are written first and alone, so that no fault in a service can hold up a failover.
    promised.set(name, plan.members);
    const scheduled = await writeStatus(kube, caches.pools, pool, withMembers(pool, plan));
    promised.delete(name);
    record(ctx, scheduled, plan);

    fencer.follow(name, target);
    if (pool.status?.fences) fenceEnds.add(name);
    if (pool.spec.fencing === "PowerOff" || pool.status?.bmcChecks) bmcChecks.add(name);

    const report = await services.reconcile(scheduled);
    if (report.problems.some(({ reason }) => reason === "ServiceRefused")) queue.addAfter(name, RETRY_REFUSED_MS);
    const fencing = { awaited, unfenceable: whyNotFenceable(scheduled) };
    await writeStatus(kube, caches.pools, scheduled, withOutcome(scheduled, plan, report, fencing, now));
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
  caches.hosts.onChange(replanOn((host: Host) => [candidateOf(host, undefined), host.spec?.bmc]));
  caches.nodes.onChange(replanOn((node: Node) => candidateOf({ metadata: { name: "" } }, node)));
  caches.machines.onChange(
    replanOn(({ metadata, status }: Machine) => [
      metadata.annotations?.[ANNOTATIONS.sshHostKeys],
      status?.addresses,
      status?.nodeRef,
    ]),
  );
  serviceCaches.onChange(replan);
}

function record({ recorder }: Context, { metadata }: HostPool, { moves }: PoolPlan): void {
  const subject = { resource: HOST_POOLS, metadata };
  for (const { kind, message } of moves) {
    // A new pool adds thousands at once, and its status lists them.
    if (kind === "Added") recorder.note(subject, kind, message);
    else recorder.action(subject, kind, message);
  }
}
