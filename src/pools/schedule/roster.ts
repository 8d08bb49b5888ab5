/** One role's members while a plan is made. */
import type { MemberState } from "../../api/host.ts";
import type { Member, PoolRole } from "../api/host-pool.ts";
import type { Incumbent } from "./failover.ts";

export function wanted({ count }: PoolRole, state: MemberState): number {
  return state === "Active" ? count.active : (count.standby ?? 0);
}

export class Roster {
  readonly role: PoolRole;
  readonly members: Member[] = [];
  readonly #domains = new Set<string | undefined>();
  readonly #counts = { Active: 0, Standby: 0 };

  constructor(role: PoolRole) {
    this.role = role;
  }

  lacks(state: MemberState): number {
    return wanted(this.role, state) - this.#counts[state];
  }

  occupies(domain: string | undefined): boolean {
    return domain !== undefined && this.#domains.has(domain);
  }

  /** Seats the member in the first of the states that has room, unless its domain is taken. */
  seat({ member, domain }: Pick<Incumbent, "member" | "domain">, ...states: MemberState[]): void {
    const state = states.find((each) => this.lacks(each) > 0);
    if (state === undefined || this.occupies(domain)) return;
    this.members.push({ ...member, state });
    this.#domains.add(domain);
    this.#counts[state]++;
  }

  /** Actives come first, so where there are too many members it is standbys that go. */
  keep(incumbents: readonly Incumbent[]): void {
    const those = (state: MemberState, standing: Incumbent["standing"]) =>
      incumbents.filter((each) => each.member.state === state && each.standing === standing);
    const actives = [...those("Active", "up"), ...those("Active", "cordoned"), ...those("Active", "down")];
    for (const each of [...actives, ...those("Standby", "up")]) this.seat(each, "Active", "Standby");
    for (const each of [...those("Standby", "cordoned"), ...those("Standby", "down")]) this.seat(each, "Standby");
  }
}
