/** How long a pool takes to plan, from the cached objects to the list of members. */
import type { Host } from "../src/api/host.ts";
import type { Node } from "../src/api/objects.ts";
import type { HostPool, Member } from "../src/pools/api/host-pool.ts";
import { candidateOf } from "../src/pools/schedule/candidate.ts";
import { planPool } from "../src/pools/schedule/schedule.ts";

const HOSTS = 5000;
const RUNS = 21;
const NOW = new Date("2030-01-01T12:00:00Z");

const POOL: HostPool = {
  metadata: { name: "bench" },
  spec: {
    roles: [
      // It takes hosts that the next two need, and has to give them back.
      { name: "compute", selector: {}, count: { active: 3400, standby: 200 } },
      {
        name: "storage",
        selector: { matchLabels: { flavor: "disk" } },
        spreadTopology: "PerHost",
        count: { active: 1000, standby: 100 },
      },
      {
        name: "ingress",
        selector: { matchExpressions: [{ key: "flavor", operator: "NotIn", values: ["disk"] }] },
        spreadTopology: "PerRack",
        count: { active: 100, standby: 25 },
      },
    ],
  },
};

function fleet(isDown: (index: number) => boolean): [Host, Node][] {
  return Array.from({ length: HOSTS }, (_, index) => {
    // Out of order, as a cache has them.
    const name = `w${String((index * 7919) % HOSTS).padStart(4, "0")}`;
    const labels = {
      flavor: index % 4 === 0 ? "disk" : "cpu",
      "rollcall.internal/rack": `r${Math.floor(index / 40)}`,
      "rollcall.internal/chassis": `c${Math.floor(index / 4)}`,
    };
    const ready = {
      type: "Ready",
      status: isDown(index) ? "Unknown" : "True",
      lastTransitionTime: "2030-01-01T11:00:00Z",
    };
    return [
      { metadata: { name, labels }, status: { phase: "Joined" } },
      { metadata: { name }, status: { conditions: [ready] } },
    ];
  });
}

function measure(objects: readonly [Host, Node][], members: readonly Member[]) {
  const delays = { afterMs: 600_000, afterUpdateMs: 3_600_000 };
  const runs = Array.from({ length: RUNS }, () => {
    const started = performance.now();
    const hosts = objects.map(([host, node]) => candidateOf(host, node));
    const plan = planPool({ pool: POOL, members, hosts, taken: new Set(), delays, now: NOW });
    return { ms: performance.now() - started, plan };
  });
  const { ms, plan } = runs.toSorted((a, b) => a.ms - b.ms)[RUNS >> 1]!;
  return { ms, ...plan };
}

export async function benchPools(): Promise<{ name: string; value: number; unit: string }[]> {
  const fresh = measure(
    fleet(() => false),
    [],
  );
  const failover = measure(
    fleet((index) => index % 101 === 0),
    fresh.members,
  );
  if (fresh.shortfalls.length > 0) throw new Error(`the pool is short: ${fresh.shortfalls.join("; ")}`);
  if (!failover.moves.some(({ kind }) => kind === "Promoted")) throw new Error("no standby took over");
  return [
    { name: "plan a new pool over 5,000 hosts, median", value: fresh.ms, unit: "ms" },
    { name: "plan the failover of 50 of 5,000 hosts, median", value: failover.ms, unit: "ms" },
  ];
}
