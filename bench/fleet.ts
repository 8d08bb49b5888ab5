/** Many listed hosts at once, through to approved serving CSRs: the agent's own join code, and stand-in kubelets. */
import assert from "node:assert/strict";
import { setMaxListeners } from "node:events";
import { existsSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Disk } from "../agent/host/disk.ts";
import { Progress } from "../agent/host/progress.ts";
import { register } from "../agent/join/register.ts";
import { HostTpm } from "../agent/tpm/host-tpm.ts";
import { inParallel } from "../src/runtime/parallel.ts";
import type { Rollcall } from "../test/lab/cluster/rollcall.ts";
import { LabHost } from "../test/lab/hosts/rollcall-host.ts";
import { joinBarely, rightsOf } from "./bare-join.ts";
import {
  addressOf,
  type Figure,
  figure,
  inLab,
  median,
  profile,
  range,
  requestsDuring,
  type Timing,
  timingFigure,
} from "./measure.ts";
import { joinByPeers, startPeer } from "./stock-chain.ts";
import { whenServing } from "./watcher.ts";

const WARM_UP = 50;
const QUIET = { error() {}, warn() {}, info() {} };

interface FleetRun extends Timing {
  readonly listing: Timing;
  readonly requests: number;
}

/** `peers` are the commands of the stock chain. It is run for the first size only, since it takes so long. */
export async function benchFleet(peers: readonly string[], sizes = [100, 1000]): Promise<Figure[]> {
  const figures: Figure[] = [];
  for (const size of sizes) {
    const timed = (who: string, runs: Timing[]) => timingFigure(`${size} hosts at once: ${who}`, runs);
    const { floor, runs } = await takingTurns(size === sizes[0] ? 5 : 1, size);
    const ours = timed("Rollcall", runs);
    const ratios = runs.map(({ seconds }, round) => seconds / floor[round]!.seconds);
    const requests = median(runs.map((run) => run.requests)) / size;
    const listings = runs.map((run) => run.listing);
    figures.push(
      timed("floor", floor),
      ours,
      {
        ...figure("  over the floor's time", median(ratios), "x"),
        note: `Rounds: ${ratios.map((x) => x.toFixed(2)).join(", ")}`,
      },
      figure("  API requests for each host, kubelet's and the signer's included", requests, ""),
      timingFigure("  listing them beforehand", listings),
    );
    if (peers.length === 0 || size !== sizes[0]) continue;
    const theirs = await inLab({ controller: false }, async (lab) => {
      for (const command of peers) startPeer(lab, command);
      await joinByPeers(lab, range(WARM_UP));
      return joinByPeers(lab, range(size, WARM_UP));
    });
    figures.push(timed("peers", [theirs]), figure("  Rollcall's speed over theirs", theirs.seconds / ours.value, "x"));
  }
  return figures;
}

/** The floor and Rollcall have a cluster each and take turns, so both meet the same noise. A small fleet warms them up. */
function takingTurns(rounds: number, size: number): Promise<{ floor: Timing[]; runs: FleetRun[] }> {
  return inLab({ controller: false }, (bare) =>
    inLab({}, async (lab) => {
      await joinBarely(bare, range(WARM_UP));
      await joinFleet(lab, range(WARM_UP));
      const floor: Timing[] = [];
      const runs: FleetRun[] = [];
      for (const round of range(rounds)) {
        const numbers = range(size, WARM_UP + round * size);
        floor.push(await joinBarely(bare, numbers));
        runs.push(await joinFleet(lab, numbers));
      }
      return { floor, runs };
    }),
  );
}

async function joinFleet(lab: Rollcall, numbers: number[]): Promise<FleetRun> {
  // Each real host has a disk of its own, so their fsyncs must not queue up in this one process.
  const dir = await mkdtemp(join(existsSync("/dev/shm") ? "/dev/shm" : tmpdir(), "rollcall-bench-"));
  const credential = await lab.cluster.bootstrapCredential();
  const hosts = await inParallel(numbers, (n) =>
    LabHost.create(
      { ...lab.cluster, dir },
      { hostname: `h${n}`, serial: `SN${n}`, addresses: [addressOf(n)], credential },
    ),
  );
  const listing = await profile(lab, async () => {
    await inParallel(numbers, (n) => lab.list(`h${n}`, { match: { serial: `SN${n}` } }));
    await inParallel(numbers, (n) => rightsOf(lab, `h${n}`), 1);
    await lab.phase(`h${numbers.at(-1)}`, "Listed");
  });
  const { done } = await whenServing(lab.cluster, hosts.length);

  const signal = AbortSignal.timeout(10 * 60_000);
  setMaxListeners(0, signal);
  async function boot(host: LabHost): Promise<void> {
    const disk = new Disk(host.root);
    assert.ok(await register({ disk, progress: new Progress(disk, QUIET), tpm: new HostTpm(disk, QUIET), signal }));
    await host.kubelet.register();
    await host.kubelet.requestServingCertificate();
  }
  let timing!: Timing;
  const counts = await requestsDuring(lab, async () => {
    timing = await profile(lab, () => Promise.all([done, ...hosts.map(boot)]));
    await inParallel(numbers, (n) => lab.phase(`h${n}`, "Joined", 120_000), 1);
  });
  await Promise.all(hosts.map((host) => host.stop()));
  await rm(dir, { recursive: true });
  // Reading Hosts is how we wait here; nothing in the product does it.
  const { "GET hosts": _waiting, ...ours } = counts;
  if (process.env.BENCH_VERBOSE) console.error(timing, ours);
  return { ...timing, listing, requests: Object.values(ours).reduce((sum, count) => sum + count, 0) };
}
