import { findCondition } from "../../api/conditions.ts";
import { MEMBER_STATES } from "../../api/host.ts";
import type { Event } from "../../api/objects.ts";
import { DEFAULT_FAILOVER, type HostPool } from "../../pools/api/host-pool.ts";
import { POOL_CONDITIONS, POOL_REASONS, type PoolReason } from "../../pools/api/reasons.ts";
import { wanted } from "../../pools/schedule/roster.ts";
import type { Entry, Part, PoolView } from "./model.ts";
import { mapped } from "./part.ts";

const MOVES_SHOWN = 8;
const FENCE_STEPS = { Intended: "about to be switched off", Switching: "being switched off", Off: "switched off" };

export function poolView(pool: HostPool, events: Part<readonly Event[]>): PoolView {
  const { metadata, spec, status } = pool;
  const ready = findCondition(pool, POOL_CONDITIONS.ready);
  // Ready has the most pressing reason, and may repeat another condition's.
  const failing = [ready, ...(status?.conditions ?? [])].filter((condition) => condition?.status === "False");
  const messages = new Map(failing.map((condition) => [condition?.reason ?? "", condition?.message ?? ""]));
  const fences = new Map(status?.fences?.map(({ host, step }) => [host, FENCE_STEPS[step]]));
  return {
    name: metadata.name,
    isReady: ready && ready.status === "True",
    problems: [...messages].map(([reason, message]) => ({ reason, message, remedy: remedyOf(reason, metadata.name) })),
    isPaused: status?.failoverPaused === true,
    failoverAfter: spec.failover?.after ?? DEFAULT_FAILOVER.after,
    roles: spec.roles.map((role) => ({
      name: role.name,
      groups: MEMBER_STATES.map((state) => ({
        state,
        wanted: wanted(role, state),
        members: (status?.members ?? [])
          .filter((member) => member.role === role.name && member.state === state)
          .map(({ host, downSince }) => ({ host, downSince, fence: fences.get(host) })),
      })),
    })),
    moves: mapped(events, (all) => movesOf(pool, all)),
  };
}

function remedyOf(reason: string, pool: string): string | undefined {
  if (!Object.hasOwn(POOL_REASONS, reason)) return undefined;
  return POOL_REASONS[reason as PoolReason].remedy.replace(/\bNAME\b/, pool);
}

/** Newest first. An Event's time is in whole seconds, so its resourceVersion orders those of one second. */
function movesOf(pool: HostPool, events: readonly Event[]): Entry[] {
  return events
    .filter(({ involvedObject }) => involvedObject.uid === pool.metadata.uid)
    .toSorted((a, b) => Number(b.metadata.resourceVersion) - Number(a.metadata.resourceVersion))
    .slice(0, MOVES_SHOWN)
    .map(({ lastTimestamp, metadata, reason = "", message = "" }) => ({
      at: lastTimestamp ?? metadata.creationTimestamp ?? "",
      what: reason,
      message,
    }));
}
