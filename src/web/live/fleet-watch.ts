/** The watches behind the page. Only the right to read Hosts is needed: every other kind may be refused. */
import { type Host, HOSTS } from "../../api/host.ts";
import { JOIN_REQUESTS } from "../../api/join-request.ts";
import type { MachineKind } from "../../api/machine-kind.ts";
import { NAMESPACE } from "../../api/names.ts";
import type { KubeObject } from "../../api/objects.ts";
import { EVENTS, NODES } from "../../api/resources.ts";
import { RETIREMENTS } from "../../api/retirement.ts";
import { rowsOf } from "../../diagnosis/rows.ts";
import { hostTroubles } from "../../diagnosis/troubles.ts";
import type { Fleet } from "../../fleet/fleet.ts";
import { CachedFleet } from "../../fleet/live/cached-fleet.ts";
import { Caches } from "../../fleet/live/caches.ts";
import { trimNode, trimObject, trimRetirement } from "../../fleet/live/trim.ts";
import { Cache } from "../../kube/cache.ts";
import type { Kube } from "../../kube/client.ts";
import { keyOf, type Store } from "../../kube/store.ts";
import { HOST_POOLS } from "../../pools/api/host-pool.ts";
import type { Part, PoolView, Row } from "../view/model.ts";
import { poolView } from "../view/pools.ts";
import { rowView } from "../view/rows.ts";
import { failureOf, NotAllowed } from "./failure.ts";

export interface WatchListener {
  /** `hosts` is true if a Host or a request has changed, and not just a Node or a pool. */
  onChange(what: { readonly hosts: boolean }): void;
}

/** A certificate nears its end, and an agent turns quiet, with no change to any object. */
const ROWS_HOLD_MS = 60_000;

export class FleetWatch {
  readonly #hosts = new Cache(HOSTS, { trim: trimObject });
  readonly #requests = new Cache(JOIN_REQUESTS, { namespace: NAMESPACE, trim: trimObject, mayBeRefused: true });
  readonly #retirements = new Cache(RETIREMENTS, { trim: trimRetirement, optional: true, mayBeRefused: true });
  readonly #nodes = new Cache(NODES, { trim: trimNode, mayBeRefused: true });
  readonly #pools = new Cache(HOST_POOLS, { trim: trimObject, optional: true, mayBeRefused: true });
  readonly #poolEvents = new Cache(EVENTS, {
    namespace: "default",
    fieldSelector: `involvedObject.kind=${HOST_POOLS.kind}`,
    trim: trimObject,
    mayBeRefused: true,
  });
  readonly #fleet: Fleet;
  readonly #kube: Kube;
  readonly #listener: WatchListener;
  readonly #stop = new AbortController();
  readonly #followed: { rewatch(): void }[] = [];
  readonly #listed = new Set<unknown>();
  /** Each row as it was last given out, with its text. */
  #given = new Map<string, { readonly row: Row; readonly text: string }>();
  #rows: { readonly rows: readonly Row[]; readonly seesProofs: boolean; readonly until: number } | undefined;
  #watchesNodes = false;
  /** Why a watch last failed. */
  lastError = "";

  constructor(kube: Kube, machineKind: MachineKind, listener: WatchListener) {
    const indexed = new Caches(machineKind);
    mirror(this.#hosts, indexed.hosts);
    mirror(this.#retirements, indexed.retirements);
    this.#fleet = new CachedFleet(indexed);
    this.#kube = kube;
    this.#listener = listener;
    this.#follow(this.#hosts, kube.withCachedLists(), true);
    this.#follow(this.#requests, kube.withCachedLists(), true);
    this.#follow(this.#retirements, kube, false);
    this.#follow(this.#pools, kube, false);
    this.#follow(this.#poolEvents, kube, false);
  }

  stop(): void {
    this.#stop.abort();
  }

  get isFresh(): boolean {
    return this.#hosts.fresh && this.#requests.fresh;
  }

  get hasFleet(): boolean {
    return this.#listed.has(this.#hosts) && this.#listed.has(this.#requests);
  }

  get unseen(): string[] {
    return [this.#requests, this.#nodes].filter(({ refused }) => refused).map(({ resource }) => `${resource.kind}s`);
  }

  host(name: string): Host | undefined {
    return this.#hosts.get(name);
  }

  /** Nodes are most of a cluster's bytes, so they wait until the first view is out. */
  watchNodes(): void {
    if (!this.#watchesNodes) this.#follow(this.#nodes, this.#kube, false);
    this.#watchesNodes = true;
  }

  /** For after an outage, when a watch may have died without a word. */
  rewatch(): void {
    for (const cache of this.#followed) cache.rewatch();
  }

  /** A row that has not changed is the same object as last time. */
  rows(seesProofs: boolean): readonly Row[] {
    const now = this.#kube.transport.serverNow();
    if (this.#rows?.seesProofs === seesProofs && now.getTime() < this.#rows.until) return this.#rows.rows;
    const [hosts, requests] = [[...this.#hosts.values()], [...this.#requests.values()]];
    const troubles = hostTroubles({ fleet: this.#fleet, hosts, requests, now });
    const before = this.#given;
    this.#given = new Map();
    const rows = rowsOf(hosts, requests).map((found) => {
      const node = this.#nodes.get(found.host?.status?.nodeName ?? "");
      const row = rowView(found, { node, troubles, seesProofs });
      const [text, old] = [JSON.stringify(row), before.get(row.name)];
      const entry = old?.text === text ? old : { row, text };
      this.#given.set(row.name, entry);
      return entry.row;
    });
    this.#rows = { rows, seesProofs, until: now.getTime() + ROWS_HOLD_MS };
    return rows;
  }

  pools(): Part<PoolView[]> | undefined {
    if (!this.#listed.has(this.#pools)) return undefined;
    if (this.#pools.refused) return { failure: failureOf(new NotAllowed("you may not list HostPools")) };
    const events = this.#poolEvents.refused
      ? { failure: failureOf(new NotAllowed("you may not list Events")) }
      : { value: [...this.#poolEvents.values()] };
    const pools = [...this.#pools.values()].map((pool) => poolView(pool, events));
    return { value: pools.toSorted((a, b) => a.name.localeCompare(b.name)) };
  }

  #follow<T extends KubeObject>(cache: Cache<T>, kube: Kube, hosts: boolean): void {
    const changed = () => {
      this.#rows = undefined;
      this.#listener.onChange({ hosts });
    };
    const onFreshness = () => {
      if (cache.fresh) this.#listed.add(cache);
      changed();
    };
    const warn = (_: string, fields?: Record<string, unknown>) => {
      if (hosts) this.lastError = String(fields?.["error"]);
    };
    this.#followed.push(cache);
    cache.onChange(changed);
    const log = { error: warn, warn, info: () => undefined };
    void cache.run({ kube, log, signal: this.#stop.signal, timeoutSeconds: 60, onFreshness });
  }
}

/** The rules look things up in the controller's indexes, but its caches would not put up with a refusal. */
function mirror<T extends KubeObject, I extends string>(from: Store<T>, to: Store<T, I>): void {
  from.onChange((before, after) => {
    const changed = after ?? before;
    if (changed !== undefined) to.set(keyOf(changed.metadata), after);
  });
}
