/** One host at a time, through the built agent. */
import assert from "node:assert/strict";
import { readFileSync, watch } from "node:fs";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { inParallel } from "../src/runtime/parallel.ts";
import { linker } from "../test/lab/cluster/annotated.ts";
import { HOSTS, MACHINES } from "../test/lab/cluster/paths.ts";
import { bundle, type Rollcall } from "../test/lab/cluster/rollcall.ts";
import { startNetwork } from "../test/lab/hosts/network.ts";
import { RealHost } from "../test/lab/hosts/real-host.ts";
import { type LabProcess, mustRun } from "../test/lab/support/processes.ts";
import { missing } from "../test/lab/support/requirements.ts";
import {
  addressOf,
  type Figure,
  figure,
  inLab,
  median,
  millisecondsOf,
  range,
  requestsDuring,
  residentMiB,
} from "./measure.ts";
import { whenAll } from "./watcher.ts";

const SAMPLES = 21;
const IDLE_MS = 35_000;

interface Runnable {
  readonly root: string;
  agent(...args: string[]): LabProcess;
}

export function benchSizes(): Figure[] {
  return [
    figure(
      "Agent bundle after gzip and base64",
      gzipSync(readFileSync(bundle("agent")), { level: 9 }).toString("base64").length / 1024,
      "KiB",
    ),
    figure("Controller bundle", readFileSync(bundle("controller")).length / 1024, "KiB"),
  ];
}

/** Resolves when the agent has swapped in kubelet's certificate. */
async function certificateOf({ root }: Runnable): Promise<{ written: Promise<void> }> {
  const folder = join(root, "var/lib/kubelet/pki");
  await mkdir(folder, { recursive: true });
  const written = new Promise<void>((resolve) => {
    const watcher = watch(folder, (_, file) => file === "kubelet-client-current.pem" && (watcher.close(), resolve()));
  });
  return { written };
}

export async function joinMs(host: Runnable): Promise<number> {
  const { written } = await certificateOf(host);
  // What the last host and this one's Host set off in the controller is not part of this join.
  await sleep(400);
  let agent: LabProcess | undefined;
  const ms = await millisecondsOf(() => Promise.race([written, (agent = host.agent("once")).exited]));
  assert.equal((await agent!.exited).exitCode, 0, agent!.stderr);
  return ms;
}

export async function medianJoinMs(make: () => Promise<Runnable>): Promise<number> {
  const times: number[] = [];
  for (const _ of range(SAMPLES)) times.push(await joinMs(await make()));
  return median(times);
}

export async function benchAgent(): Promise<Figure[]> {
  return inLab({}, async (lab) => {
    let [hosts, machines] = [0, 0];
    const listed = () => lab.listedHost({ hostname: `h${hosts++}` });
    const figures = [
      figure(
        "Bare Node, start to exit",
        median(await inParallel(range(SAMPLES), () => millisecondsOf(() => mustRun([process.execPath, "-e", ""])), 1)),
        "ms",
      ),
    ];
    await medianJoinMs(listed);
    const small = await medianJoinMs(listed);
    figures.push(figure("agent once, start to certificate, with 20 to 40 Machines", small, "ms"));
    figures.push(await requestsOfOneJoin(lab), ...(await withVeths(lab)));
    for (const size of [1000, 5000]) {
      const { done } = await whenAll(lab.cluster, MACHINES, size - machines, ({ status }) => status?.addresses);
      await inParallel(range(size - machines, machines), (n) =>
        lab.createMachine(`m${n}`, linker({ "internal-ip": addressOf(n), hostname: `m${n}` })),
      );
      await done;
      machines = size;
      figures.push(figure(`  with ${size} more Machines, over that`, (await medianJoinMs(listed)) / small, "x"));
    }
    return figures;
  });
}

/** From power-on to `Joined`, with kubelet's and the signer's requests. The controller's Lease and watches are no join's. */
async function requestsOfOneJoin(lab: Rollcall): Promise<Figure> {
  const totals: number[] = [];
  for (const n of range(5)) {
    const host = await lab.listedHost({ hostname: `alone${n}` });
    await sleep(1000);
    const { done } = await whenAll(lab.cluster, HOSTS, 1, ({ status }) => status?.phase === "Joined");
    const counts = await requestsDuring(lab, async () => {
      assert.equal((await host.register()).exitCode, 0);
      await host.kubelet.register();
      await host.kubelet.requestServingCertificate();
      await done;
      await sleep(500);
    });
    if (process.env.BENCH_VERBOSE) console.error(counts);
    const ofJoin = Object.entries(counts).filter(([key]) => !/leases|^WATCH (?!machines|certificate)/.test(key));
    totals.push(ofJoin.reduce((sum, [, count]) => sum + count, 0));
  }
  return figure("  API requests for a host that joins alone", median(totals), "");
}

async function withVeths(lab: Rollcall): Promise<Figure[]> {
  if (missing("root").length > 0) return [];
  const network = await startNetwork(lab.cluster);
  let number = 10;
  let last: RealHost | undefined;
  const withLinks = (pairs: number) => async () => {
    await last?.machine.destroy();
    const hostname = `v${number++}`;
    await lab.list(hostname, { match: { serial: hostname } });
    last = await RealHost.create(network, { hostname, serial: hostname, addresses: [`192.0.2.${number}`] });
    await last.machine.inside.ipBatch(
      range(pairs).flatMap((n) => [`link add a${n} up type veth peer name b${n}`, `link set b${n} up`]),
    );
    // Duplicate address detection keeps the kernel busy for a moment.
    await sleep(pairs > 0 ? 2000 : 0);
    return last;
  };
  const [few, many] = [await medianJoinMs(withLinks(0)), await medianJoinMs(withLinks(125))];
  await network.stop();
  return [figure("  with 250 veths, over the same namespaces with none", many / few, "x")];
}

export async function benchResident(): Promise<Figure[]> {
  return inLab({}, async (lab) => {
    const [idle, ...waiting] = await inParallel(range(6), (n) => lab.host({ hostname: `h${n}` }));
    await lab.list("h0", { match: { serial: idle!.serial } });
    const resident = idle!.agent("run");
    await resident.waitForOutput(/^Registered/m);
    await idle!.kubelet.start();
    await sleep(4000);
    const counts = await requestsDuring(lab, () => sleep(IDLE_MS));
    const byAgent = ["GET joinrequests", "GET machines", "PATCH machines", "POST serviceaccounts/token"];
    const figures = [
      figure("Resident agent", residentMiB(resident), "MiB"),
      figure(
        `API calls by an idle agent in ${IDLE_MS / 1000} s`,
        byAgent.reduce((sum, key) => sum + (counts[key] ?? 0), 0),
        "",
      ),
    ];

    // The pause between polls stops growing after a few seconds, so this stands for any wait.
    await Promise.all(waiting.map((host) => host.agent("run").waitForOutput(/NotListed/)));
    await sleep(20_000);
    const times = await inParallel(
      [...waiting.entries()],
      async ([n, host]) => {
        const { written } = await certificateOf(host);
        return millisecondsOf(() => Promise.all([lab.cli("approve", `h${n + 1}`), written]));
      },
      1,
    );
    return [
      ...figures,
      figure(
        `From approve to a certificate after a long wait, slowest of ${times.length}`,
        Math.max(...times) / 1000,
        "s",
      ),
    ];
  });
}
