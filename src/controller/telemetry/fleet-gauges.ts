/** The gauges that name a host or a pool. Each scrape makes their series anew, so none outlasts its cause. */
import { Gauge, type Registry } from "prom-client";
import { MEMBER_STATES } from "../../api/host.ts";
import { MAX_NAMED } from "../../api/troubles.ts";
import { hostTroubles, type Watched } from "../../diagnosis/troubles.ts";
import type { Fleet } from "../../fleet/fleet.ts";
import type { Caches } from "../../fleet/live/caches.ts";
import type { HostPool } from "../../pools/api/host-pool.ts";
import { headcount, poolTroubles } from "../../pools/schedule/troubles.ts";

export interface FleetView extends Watched {
  readonly pools: Iterable<HostPool>;
}

export function fleetView({ hosts, requests, pools }: Caches, fleet: Fleet, now: Date): FleetView {
  return { fleet, hosts: hosts.values(), requests: requests.values(), pools: pools.values(), now };
}

/** `view` gives nothing while the caches are incomplete, when a host could seem to have a trouble that it has not. */
export function registerFleetGauges(registry: Registry, view: () => FleetView | undefined): void {
  const gauge = (name: string, help: string, labelNames: string[], collect?: () => void) =>
    new Gauge({ name: `rollcall_${name}`, help, labelNames, registers: [registry], collect });
  // The registry collects in order, so the first gauge fills them all, and the fleet is walked once.
  const counts = gauge("troubled_hosts", "Hosts that have each trouble.", ["trouble"], collect);
  const hosts = gauge("host_trouble", `1 for the first ${MAX_NAMED} hosts with each trouble.`, ["trouble", "host"]);
  const pools = gauge("pool_trouble", "1 for each pool with a trouble.", ["trouble", "pool"]);
  const up = gauge("pool_members_up", "A pool's members that are up.", ["pool", "state"]);
  const wanted = gauge("pool_members_wanted", "The members that a pool asks for.", ["pool", "state"]);

  function collect(): void {
    for (const each of [counts, hosts, pools, up, wanted]) each.reset();
    const seen = view();
    if (seen === undefined) return;
    for (const [trouble, names] of Object.entries(hostTroubles(seen))) {
      counts.set({ trouble }, names.size);
      // Sorted, so that both replicas and every scrape name the same ones.
      for (const host of [...names].sort().slice(0, MAX_NAMED)) hosts.set({ trouble, host }, 1);
    }
    for (const each of seen.pools) {
      const pool = each.metadata.name;
      for (const trouble of poolTroubles(each, seen.now)) pools.set({ trouble, pool }, 1);
      for (const state of MEMBER_STATES) {
        const members = headcount(each, state);
        up.set({ pool, state }, members.up);
        wanted.set({ pool, state }, members.wanted);
      }
    }
  }
}
