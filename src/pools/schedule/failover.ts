/** Which of a pool's members may stay, and which have been down for too long. */
import { timestamp } from "../../api/objects.ts";
import type { HostPool, Member, PoolRole } from "../api/host-pool.ts";
import { type Candidate, domainOf, matches, topologyKeyOf } from "./candidate.ts";

export interface Delays {
  readonly afterMs: number;
  readonly afterUpdateMs: number;
}

export interface Incumbent {
  readonly member: Member;
  /** Unknown while its Host is deleted. */
  readonly domain: string | undefined;
  /** An overdue member stays only until another host can have its place. */
  readonly standing: "up" | "cordoned" | "down" | "overdue";
}

export interface Review {
  readonly incumbents: readonly Incumbent[];
  /** Why each of the others has to go. */
  readonly dismissed: ReadonlyMap<string, string>;
  /** Active members that would be overdue, were they fenced. */
  readonly unfenced: readonly string[];
  readonly isPaused: boolean;
  /** When the next member's time runs out, in milliseconds since the epoch. */
  readonly nextDeadline: number | undefined;
}

export interface ReviewInputs {
  readonly pool: HostPool;
  readonly members: readonly Member[];
  readonly hosts: ReadonlyMap<string, Candidate>;
  readonly takenAsFenced?: ReadonlySet<string> | undefined;
  readonly delays: Delays;
  readonly now: Date;
}

export function reviewMembers({ pool, members, hosts, takenAsFenced, delays, now }: ReviewInputs): Review {
  const roles = new Map(pool.spec.roles.map((role) => [role.name, role]));
  const dismissed = new Map<string, string>();
  const staying = members.flatMap((member) => {
    const [role, host] = [roles.get(member.role), hosts.get(member.host)];
    const cause = role === undefined ? "its role is gone" : host && whyUnfit(member, role, host);
    if (cause !== undefined) dismissed.set(member.host, cause);
    return role === undefined || cause !== undefined ? [] : [{ member, host, domain: host && domainOf(role, host) }];
  });

  const down = staying.filter(({ host }) => host?.health.state !== "up").length;
  const areMostDown = 2 * down > staying.length;
  // One host that is down is no sign of a shared fault, even if it is the last member that the pool has left.
  const isPaused = areMostDown && down > 1;
  // After an outage hosts come back one by one, and the last of them should not lose their places for that.
  const hasResumed = pool.status?.failoverPaused === true && !isPaused;
  const incumbents: Incumbent[] = [];
  const unfenced: string[] = [];
  const needsFence = (pool.spec.fencing ?? "None") !== "None";
  let nextDeadline: number | undefined;
  for (const { member, host, domain } of staying) {
    const { downSince: recorded, nodeUID: _, ...seat } = member;
    const nodeUID = needsFence ? ownNodeUID(member, host) : undefined;
    const place = { ...seat, ...(nodeUID && { nodeUID }) };
    const health = host?.health;
    if (health?.state === "up") {
      incumbents.push({ member: place, domain, standing: host?.isCordoned || host?.isContested ? "cordoned" : "up" });
      continue;
    }
    const downSince = hasResumed ? timestamp(now) : (recorded ?? notAfter(now, health?.since));
    const delayMs = health?.isUpdating ? Math.max(delays.afterMs, delays.afterUpdateMs) : delays.afterMs;
    // A time is stored in whole seconds, so the true one may be up to a second later.
    const deadline = Date.parse(downSince) + 1000 + delayMs;
    const isDue = deadline <= now.getTime();
    // When most Hosts vanish at once, GitOps is probably re-creating them.
    if (host === undefined && (isDue || !areMostDown)) {
      dismissed.set(member.host, "its Host is deleted");
      continue;
    }
    const isOverdue = isDue && !isPaused;
    const mayGo =
      !needsFence || member.state !== "Active" || takenAsFenced?.has(member.host) || isFenced(pool, place, host);
    if (isOverdue && !mayGo) unfenced.push(member.host);
    incumbents.push({ member: { ...place, downSince }, domain, standing: isOverdue && mayGo ? "overdue" : "down" });
    if (!isDue) nextDeadline = Math.min(deadline, nextDeadline ?? Infinity);
  }
  return { incumbents, dismissed, unfenced, isPaused, nextDeadline };
}

/**
 * A kubelet cannot add the out-of-service taint to its Node, but it can register a new Node that has it. So the taint
 * counts only on the Node that the member had while it was up, or had without the taint when fencing was turned on.
 */
function ownNodeUID({ nodeUID }: Member, host: Candidate | undefined): string | undefined {
  if (host === undefined || host.isOutOfService) return nodeUID;
  return host.health.state === "up" ? host.nodeUID : (nodeUID ?? host.nodeUID);
}

/** A record of Off is not enough where there is a Node without the taint: the pool may be an older copy. */
function isFenced({ status }: HostPool, member: Member, host: Candidate | undefined): boolean {
  const isOff = status?.fences?.some((fence) => fence.host === member.host && fence.step === "Off") ?? false;
  return host?.nodeUID === undefined ? isOff : host.isOutOfService && (isOff || host.nodeUID === member.nodeUID);
}

function whyUnfit({ state }: Member, role: PoolRole, host: Candidate): string | undefined {
  if (host.barred !== undefined) return `it is ${host.barred}`;
  if (state === "Standby" && host.isOutOfService && host.health.state === "up") return "it is out of service";
  if (!matches(role.selector, host)) return "it no longer matches the selector";
  return domainOf(role, host) === undefined ? `it has no label ${topologyKeyOf(role)}` : undefined;
}

/** A node writes this time itself, so one in the future counts as now. Once recorded, it is never read again. */
function notAfter(now: Date, reported: string | undefined): string {
  const time = new Date(reported ?? now);
  return timestamp(time < now ? time : now);
}
