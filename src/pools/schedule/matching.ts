/**
 * Hands free hosts to roles, one to a domain. First come, first served would let a role that can use any host take
 * the only one that suits another, so an earlier pick moves aside if it has somewhere to go (an augmenting path).
 */

interface Seat {
  readonly role: Vacancies;
  readonly domain: string;
}

interface Search {
  readonly tried: Set<Seat>;
  /** The open domains that each role has yet to try. */
  readonly untried: Map<Vacancies, Iterator<string>>;
  /** The roles on the path so far. */
  readonly growing: Set<Vacancies>;
}

/** The domains in which one role could have a new member. */
export class Vacancies {
  /** The free hosts of each domain, the preferred one first. */
  readonly hosts: ReadonlyMap<string, readonly string[]>;
  /** The host picked for each domain. */
  readonly picked = new Map<string, string>();
  readonly open: Set<string>;
  /** A host that is picked is never free again, so each domain is searched for a free one only once. */
  readonly unsearched: Iterator<string>;

  constructor(hosts: ReadonlyMap<string, readonly string[]>) {
    this.hosts = hosts;
    this.open = new Set(hosts.keys());
    this.unsearched = hosts.keys();
  }
}

export class Matching {
  readonly #seats = new Map<string, Seat>();

  /** Picks up to `count` more hosts for the role. No other role ends with fewer than it had. */
  fill(role: Vacancies, count: number): void {
    const goal = role.picked.size + count;
    // Sharing a search keeps the work near linear, but may miss a path. Only a new one that finds nothing is final.
    for (let before = -1; before < role.picked.size && role.picked.size < goal;) {
      before = role.picked.size;
      const search: Search = { tried: new Set(), untried: new Map(), growing: new Set() };
      while (role.picked.size < goal && this.#grow(role, search));
    }
  }

  #grow(role: Vacancies, search: Search): boolean {
    if (search.growing.has(role)) return false;
    const untried = search.untried.get(role) ?? role.open.values();
    search.untried.set(role, untried);
    search.growing.add(role);
    const hasGrown =
      advance(role.unsearched, (domain) => role.open.has(domain) && this.#takeFree({ role, domain })) ||
      advance(untried, (domain) => this.#takeOver({ role, domain }, search));
    search.growing.delete(role);
    return hasGrown;
  }

  #takeFree(seat: Seat): boolean {
    const host = seat.role.hosts.get(seat.domain)?.find((name) => !this.#seats.has(name));
    return host !== undefined && this.#assign(seat, host);
  }

  #takeOver(seat: Seat, search: Search): boolean {
    for (const host of seat.role.hosts.get(seat.domain) ?? []) {
      const holder = this.#seats.get(host);
      if (holder === undefined || search.tried.has(holder)) continue;
      search.tried.add(holder);
      if (this.#takeFree(holder) || this.#moveOut(holder, search) || this.#takeOver(holder, search)) {
        return this.#assign(seat, host);
      }
    }
    return false;
  }

  /** Gives up the seat, if its role can have another. */
  #moveOut({ role, domain }: Seat, search: Search): boolean {
    if (!this.#grow(role, search)) return false;
    role.picked.delete(domain);
    role.open.add(domain);
    return true;
  }

  #assign(seat: Seat, host: string): true {
    this.#seats.set(host, seat);
    seat.role.picked.set(seat.domain, host);
    seat.role.open.delete(seat.domain);
    return true;
  }
}

/** Uses up domains until one works, and leaves the rest for the next call. */
function advance(domains: Iterator<string>, works: (domain: string) => boolean): boolean {
  for (let next = domains.next(); !next.done; next = domains.next()) if (works(next.value)) return true;
  return false;
}
