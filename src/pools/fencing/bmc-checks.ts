/** When each member's BMC is read, so that a stale pin or password shows before a fence needs it. */
import { createHash } from "node:crypto";
import { BMC_REASONS, type BmcReason, REFUSAL_STANDS_MS, risksLockout } from "../../api/bmc-reasons.ts";
import type { Bmc } from "../../api/bmc.ts";
import { timestamp } from "../../api/objects.ts";
import { someOf } from "../../text/lists.ts";
import type { BmcCheck } from "../api/fencing.ts";
import type { HostPool, Member, PoolStatus } from "../api/host-pool.ts";
import { type PoolProblem, poolProblem } from "../api/reasons.ts";

const EVERY_MS = { sound: 24 * 60 * 60_000, faulty: 15 * 60_000, faultyAndDown: 30_000, secret: 10_000 };
/** With many faults, their Secrets are read no faster than this. */
const MS_PER_SECRET = 100;
/** How many BMCs' results go into one write of the status. */
const MAX_AT_ONCE = 64;

function digest(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("base64url").slice(0, 8);
}

function digestOfBmc(bmc: Bmc | undefined): string {
  return digest([bmc?.address, bmc?.credentialsName, bmc?.certificateFingerprint]);
}

export interface Attempt {
  readonly host: string;
  readonly bmc: Bmc | undefined;
  /** Of the Secret, if it was read. */
  readonly secretVersion?: string | undefined;
}

export function checkOf({ host, bmc, secretVersion }: Attempt, fault: BmcReason | undefined, now: Date): BmcCheck {
  const refusal = fault && risksLockout(fault) && { secret: digest(secretVersion ?? "") };
  return { host, at: timestamp(now), bmc: digestOfBmc(bmc), ...(fault && { fault }), ...refusal };
}

/** A refused login is tried again only with another Secret or `spec.bmc`, or much later, whichever replica leads. */
export function refusalStands(last: BmcCheck | undefined, attempt: Attempt, now: Date): boolean {
  if (last?.fault === undefined || !risksLockout(last.fault)) return false;
  const { bmc, secret } = checkOf(attempt, last.fault, now);
  // A time is stored in whole seconds, so the true one may be up to a second later.
  return bmc === last.bmc && secret === last.secret && now.getTime() < Date.parse(last.at) + 1000 + REFUSAL_STANDS_MS;
}

/** The same fault again is not recorded, or a pool with one would be written every few seconds. */
export function isNews(found: BmcCheck, last: BmcCheck | undefined): boolean {
  const isSame = found.fault === last?.fault && found.bmc === last?.bmc;
  return !isSame || found.fault === undefined || (risksLockout(found.fault) && found !== last);
}

export interface CheckInputs {
  readonly pool: HostPool;
  readonly bmcOf: (host: string) => Bmc | undefined;
  /** When this replica last looked at each host's BMC, in milliseconds since the epoch. */
  readonly lookedAt: ReadonlyMap<string, number>;
}

export interface CheckSchedule {
  /** Members that are down come first, since a failover may be waiting for them. */
  readonly due: readonly { readonly host: string; readonly last: BmcCheck | undefined }[];
  /** When the next is due, in milliseconds since the epoch. */
  readonly nextAt: number | undefined;
}

export function scheduleChecks(inputs: CheckInputs, now: Date): CheckSchedule {
  const { spec, status: { members = [], bmcChecks = [] } = {} } = inputs.pool;
  if (spec.fencing !== "PowerOff") return { due: [], nextAt: undefined };
  const lastOf = new Map(bmcChecks.map((check) => [check.host, check]));
  const faults = bmcChecks.filter(({ fault }) => fault !== undefined).length;
  const all = members
    .map((member) => ({ ...member, last: lastOf.get(member.host) }))
    .map((member) => ({ ...member, at: nextCheckAt(member, member.last, faults, inputs) }))
    .sort((a, b) => a.at - b.at);
  const due = all.filter(({ at }) => at <= now.getTime());
  const downFirst = due.toSorted((a, b) => Number(!a.downSince) - Number(!b.downSince));
  return { due: downFirst.slice(0, MAX_AT_ONCE), nextAt: all[due.length]?.at };
}

function nextCheckAt(member: Member, last: BmcCheck | undefined, faults: number, inputs: CheckInputs): number {
  if (last === undefined || last.bmc !== digestOfBmc(inputs.bmcOf(member.host))) return 0;
  const since = Math.max(inputs.lookedAt.get(member.host) ?? 0, Date.parse(last.at));
  const isDown = member.downSince !== undefined;
  if (last.fault === undefined) return since + EVERY_MS.sound;
  // The controller may not watch Secrets, so it reads them again to see whether they have changed.
  const waitsForSecret =
    risksLockout(last.fault) || ["CredentialsMissing", "CredentialsForbidden"].includes(last.fault);
  if (waitsForSecret) return since + Math.max(EVERY_MS.secret, isDown ? 0 : faults * MS_PER_SECRET);
  return since + (isDown ? EVERY_MS.faultyAndDown : EVERY_MS.faulty);
}

/** The pool's checks with these in place of older ones, and only those of the present members of a PowerOff pool. */
export function withChecks({ spec, status }: HostPool, checks: readonly BmcCheck[]): PoolStatus {
  const byHost = new Map([...(status?.bmcChecks ?? []), ...checks].map((check) => [check.host, check]));
  const kept = spec.fencing === "PowerOff" ? (status?.members ?? []).flatMap(({ host }) => byHost.get(host) ?? []) : [];
  return { ...status, bmcChecks: kept.length > 0 ? kept : undefined };
}

/** What would keep a member of a PowerOff pool from being switched off. */
export function whyNotFenceable(pool: HostPool): PoolProblem | undefined {
  if (pool.spec.fencing !== "PowerOff") return undefined;
  const { members = [], bmcChecks = [] } = withChecks(pool, []);
  const faults = bmcChecks.filter(({ fault }) => fault !== undefined);
  if (faults.some(({ fault }) => fault === "CredentialsForbidden")) return poolProblem("PowerFencingNotGranted");
  if (faults.length > 0) return poolProblem("BmcUnusable", describeFaults(faults));
  return bmcChecks.length < members.length ? poolProblem("BmcUnchecked") : undefined;
}

/** It has only our own words for each reason, so no serial and nothing that a BMC sent. */
export function describeFaults(checks: readonly BmcCheck[]): string {
  return Object.entries(BMC_REASONS)
    .flatMap(([reason, { meaning }]) => {
      const hosts = checks.flatMap(({ host, fault }) => (fault === reason ? host : []));
      return hosts.length > 0 ? `${reason} for ${someOf(hosts)}: ${meaning}` : [];
    })
    .join(" ");
}
