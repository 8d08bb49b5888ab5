/** What a pool's status says that a person should know. */
import { findCondition } from "../../api/conditions.ts";
import type { MemberState } from "../../api/host.ts";
import type { PoolTrouble } from "../../api/troubles.ts";
import type { HostPool } from "../api/host-pool.ts";
import { POOL_CONDITIONS } from "../api/reasons.ts";
import { wanted } from "./roster.ts";

/** A member that no host can take over from keeps its place, and so leaves the pool scheduled and yet short. */
const DOWN_FOR_TOO_LONG_MS = 60 * 60_000;

export function poolTroubles(pool: HostPool, now: Date): PoolTrouble[] {
  const { members = [], failoverPaused } = pool.status ?? {};
  const isNot = (condition: string) => findCondition(pool, condition)?.status === "False";
  const hasLostOne = members.some(
    ({ state, downSince = "" }) => state === "Active" && now.getTime() - Date.parse(downSince) > DOWN_FOR_TOO_LONG_MS,
  );
  return [
    ...(isNot(POOL_CONDITIONS.scheduled) || hasLostOne ? (["Short"] as const) : []),
    ...(failoverPaused ? (["Paused"] as const) : []),
    ...(isNot(POOL_CONDITIONS.fenceable) ? (["Unfenceable"] as const) : []),
  ];
}

export function headcount(pool: HostPool, state: MemberState): { up: number; wanted: number } {
  const up = pool.status?.members?.filter((member) => member.state === state && member.downSince === undefined);
  return { up: up?.length ?? 0, wanted: pool.spec.roles.reduce((sum, role) => sum + wanted(role, state), 0) };
}
