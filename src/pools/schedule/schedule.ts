/** Who a pool's members should be. The same inputs give the same plan, in whatever order the hosts come. */
import { MEMBER_STATES } from "../../api/host.ts";
import type { HostPool, Member, PoolRole } from "../api/host-pool.ts";
import { type Candidate, domainOf, matches, topologyKeyOf } from "./candidate.ts";
import { type Delays, type Incumbent, reviewMembers } from "./failover.ts";
import { Matching, Vacancies } from "./matching.ts";
import { Roster, wanted } from "./roster.ts";

export interface PoolInputs {
  readonly pool: HostPool;
  /** Its members so far. */
  readonly members: readonly Member[];
  readonly hosts: readonly Candidate[];
  /** The hosts that belong to other pools, even if this one lists them too. */
  readonly taken: ReadonlySet<string>;
  /** For asking what the plan would be once these are fenced. */
  readonly takenAsFenced?: ReadonlySet<string>;
  readonly delays: Delays;
  readonly now: Date;
}

export interface Move {
  readonly kind: "Added" | "Promoted" | "Demoted" | "Released";
  readonly message: string;
}

export interface PoolPlan {
  /** By role, then by name. */
  readonly members: readonly Member[];
  readonly moves: readonly Move[];
  /** One sentence for each role that is short. */
  readonly shortfalls: readonly string[];
  /** The overdue active members that keep their places because they are not fenced. */
  readonly unfenced: readonly string[];
  readonly isPaused: boolean;
  /** When to plan again if nothing changes, in milliseconds since the epoch. */
  readonly nextDeadline: number | undefined;
}

export function planPool(inputs: PoolInputs): PoolPlan {
  const { pool, taken } = inputs;
  const hosts = inputs.hosts.toSorted((a, b) => (a.name < b.name ? -1 : 1));
  const members = inputs.members.filter(({ host }) => !taken.has(host)).sort(byHost);
  const review = reviewMembers({ ...inputs, members, hosts: new Map(hosts.map((host) => [host.name, host])) });
  const incumbentsOf = ({ role }: Roster) => review.incumbents.filter(({ member }) => member.role === role.name);

  const rosters = pool.spec.roles.map((role) => new Roster(role));
  for (const roster of rosters) roster.keep(incumbentsOf(roster));
  const kept = namesIn(rosters);
  const free = hosts.filter((host) => !kept.has(host.name) && whyUnavailable(host, taken) === undefined);
  backfill(rosters, free);
  // With no host to take its place, nothing is gained by letting a member go, and it may yet come back.
  for (const roster of rosters) {
    const overdue = incumbentsOf(roster).filter(({ standing }) => standing === "overdue");
    for (const state of MEMBER_STATES) {
      for (const each of overdue) if (each.member.state === state) roster.seat(each, state);
    }
  }

  const planned = rosters.flatMap((roster) => roster.members.toSorted(byHost));
  const seated = namesIn(rosters);
  const actives = new Set(planned.flatMap(({ host, state }) => (state === "Active" ? host : [])));
  const overdue = new Map(review.incumbents.map((each) => [each.member.host, whyOverdue(each)]));
  const whyReleased = (host: string) =>
    taken.has(host)
      ? "another pool has it"
      : (review.dismissed.get(host) ?? overdue.get(host) ?? "its role has no room for it");
  return {
    members: planned,
    moves: movesBetween(inputs.members, planned, whyReleased),
    shortfalls: rosters.flatMap((roster) => shortfall(roster, hosts, seated, taken) ?? []),
    unfenced: review.unfenced.filter((host) => actives.has(host)),
    isPaused: review.isPaused,
    nextDeadline: review.nextDeadline,
  };
}

function byHost(a: Member, b: Member): number {
  return a.host < b.host ? -1 : 1;
}

function namesIn(rosters: readonly Roster[]): Set<string> {
  return new Set(rosters.flatMap(({ members }) => members.map(({ host }) => host)));
}

function whyUnavailable(host: Candidate, taken: ReadonlySet<string>): string | undefined {
  if (host.barred !== undefined) return host.barred;
  if (taken.has(host.name)) return "in another pool";
  if (!host.isJoined) return "not joined";
  if (host.health.state === "down") return "not Ready";
  if (host.isOutOfService) return "out of service";
  if (host.isContested) return "contested";
  return host.isCordoned ? "cordoned" : undefined;
}

function whyOverdue({ member, standing }: Incumbent): string | undefined {
  return standing === "overdue" ? `it has been down since ${member.downSince}` : undefined;
}

/** Every role's actives come before any role's standbys. */
function backfill(rosters: readonly Roster[], free: readonly Candidate[]): void {
  const short = rosters
    .filter(isShort)
    .map((roster) => ({ roster, vacancies: new Vacancies(hostsByOpenDomain(roster, free)) }));
  const matching = new Matching();
  for (const state of MEMBER_STATES) {
    for (const { roster, vacancies } of short) matching.fill(vacancies, roster.lacks(state));
  }
  for (const { roster, vacancies } of short) {
    for (const [domain, host] of vacancies.picked) {
      roster.seat({ member: { host, role: roster.role.name, state: "Active" }, domain }, ...MEMBER_STATES);
    }
  }
}

function isShort(roster: Roster): boolean {
  return MEMBER_STATES.some((state) => roster.lacks(state) > 0);
}

function hostsByOpenDomain(roster: Roster, free: readonly Candidate[]): Map<string, string[]> {
  const byDomain = new Map<string, string[]>();
  for (const host of free) {
    const domain = matches(roster.role.selector, host) ? domainOf(roster.role, host) : undefined;
    if (domain === undefined || roster.occupies(domain)) continue;
    if (!byDomain.get(domain)?.push(host.name)) byDomain.set(domain, [host.name]);
  }
  return byDomain;
}

function shortfall(
  roster: Roster,
  hosts: readonly Candidate[],
  seated: ReadonlySet<string>,
  taken: ReadonlySet<string>,
): string | undefined {
  if (!isShort(roster)) return undefined;
  const { role } = roster;
  const own = new Map(roster.members.map(({ host, state }) => [host, state]));
  const causes = new Map<string, number>();
  const note = (cause: string) => causes.set(cause, (causes.get(cause) ?? 0) + 1);
  for (const host of hosts) {
    const isHeldBack = own.get(host.name) === "Standby" && roster.lacks("Active") > 0;
    if (isHeldBack && (host.isCordoned || host.isContested))
      note(`a ${host.isCordoned ? "cordoned" : "contested"} standby`);
    if (own.has(host.name) || !matches(role.selector, host)) continue;
    note(seated.has(host.name) ? "in another role" : (whyUnavailable(host, taken) ?? whyNotSpread(role, host)));
  }
  const has = MEMBER_STATES.map(
    (state) => `${wanted(role, state) - roster.lacks(state)} of ${wanted(role, state)} ${state.toLowerCase()}`,
  );
  const others = [...causes].map(([cause, count]) => `${count} ${count === 1 ? "is" : "are"} ${cause}`).join(", ");
  const why = others ? `of the other Hosts that match, ${others}` : "no other Host matches its selector";
  return `${role.name} has ${has.join(" and ")}: ${why}`;
}

function whyNotSpread(role: PoolRole, host: Candidate): string {
  const key = topologyKeyOf(role);
  return domainOf(role, host) === undefined ? `without the label ${key}` : `in the same ${key} as a member`;
}

function movesBetween(before: readonly Member[], after: readonly Member[], why: (host: string) => string): Move[] {
  const states = (members: readonly Member[]) =>
    new Map(members.map((each) => [`${each.role} ${each.host}`, each.state]));
  const [old, planned] = [states(before), states(after)];
  const moves: Move[] = [];
  for (const { host, role } of before.toSorted(byHost)) {
    if (planned.has(`${role} ${host}`)) continue;
    moves.push({ kind: "Released", message: `released ${host} from ${role}: ${why(host)}` });
  }
  for (const { host, role, state } of after) {
    const was = old.get(`${role} ${host}`);
    if (was === state) continue;
    const kind = was === undefined ? "Added" : state === "Active" ? "Promoted" : "Demoted";
    moves.push({ kind, message: `${host} is now ${state} in ${role}` });
  }
  return moves;
}
