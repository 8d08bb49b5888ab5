/** What a HostPool's status says about its plan and its services. */
import { type Observation, withConditions } from "../../api/conditions.ts";
import type { MemberState } from "../../api/host.ts";
import { someOf } from "../../text/lists.ts";
import type { HostPool, PoolStatus } from "../api/host-pool.ts";
import { POOL_CONDITIONS, type PoolProblem, poolProblem } from "../api/reasons.ts";
import type { PoolPlan } from "./schedule.ts";
import { headcount } from "./troubles.ts";

export interface ServicesReport {
  /** The most pressing one first. */
  readonly problems: readonly PoolProblem[];
  readonly jumpHostKeys: PoolStatus["jumpHostKeys"];
}

export interface FencingReport {
  /** What the failover of an overdue member waits for. */
  readonly awaited: PoolProblem | undefined;
  /** What would keep a member from being switched off. */
  readonly unfenceable: PoolProblem | undefined;
}

export function withMembers(pool: HostPool, { members, isPaused }: PoolPlan): PoolStatus {
  const tally = (state: MemberState) => {
    const { up, wanted } = headcount({ ...pool, status: { members: [...members] } }, state);
    return `${up}/${wanted}`;
  };
  const counts = { active: tally("Active"), standby: tally("Standby") };
  return { ...pool.status, members: [...members], ...counts, failoverPaused: isPaused || undefined };
}

export function withOutcome(
  pool: HostPool,
  plan: PoolPlan,
  services: ServicesReport,
  { awaited, unfenceable }: FencingReport,
  now: Date,
): PoolStatus {
  const short = plan.shortfalls.length > 0 ? poolProblem("NotEnoughHosts", plan.shortfalls.join("; ")) : undefined;
  const [first] = services.problems;
  const unavailable = first && poolProblem(first.reason, services.problems.map(({ message }) => message).join("; "));
  const observed = (type: string, problem: PoolProblem | undefined): [string, Observation] => [
    type,
    { ...(problem ?? { ok: true, reason: type, message: "" }), observedGeneration: pool.metadata.generation },
  ];
  const observations = Object.fromEntries<Observation | undefined>([
    observed(POOL_CONDITIONS.ready, awaited ?? outage(plan) ?? short ?? unavailable ?? unfenceable),
    observed(POOL_CONDITIONS.scheduled, short),
    observed(POOL_CONDITIONS.servicesAvailable, unavailable),
    pool.spec.fencing === "PowerOff"
      ? observed(POOL_CONDITIONS.fenceable, unfenceable)
      : [POOL_CONDITIONS.fenceable, undefined],
  ]);
  const conditions = withConditions(pool.status?.conditions, observations, now);
  return { ...withMembers(pool, plan), jumpHostKeys: services.jumpHostKeys, conditions };
}

function outage({ members, isPaused }: PoolPlan): PoolProblem | undefined {
  const down = members.filter(({ downSince, state }) => downSince !== undefined && (isPaused || state === "Active"));
  if (down.length === 0) return undefined;
  const names = someOf(down.map(({ host }) => host));
  if (!isPaused) return poolProblem("MemberDown", `down, and not yet replaced: ${names}`);
  return poolProblem("FailoverPaused", `${down.length} of ${members.length} members are down: ${names}`);
}
