/** A large fleet that has joined: labels, restart, memory, the commands, the web page, and one more join. */
import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { inParallel } from "../src/runtime/parallel.ts";
import { linker } from "../test/lab/cluster/annotated.ts";
import { HOSTS, MACHINES, NODES } from "../test/lab/cluster/paths.ts";
import type { Rollcall } from "../test/lab/cluster/rollcall.ts";
import { StandInKubelet } from "../test/lab/stand-ins/kubelet.ts";
import { joinMs } from "./agent.ts";
import { createAccount } from "./bare-join.ts";
import { commands, rackCommands, roleOf } from "./commands.ts";
import {
  addressOf,
  type Figure,
  figure,
  inLab,
  median,
  millisecondsOf,
  profile,
  range,
  requestsDuring,
  residentMiB,
  type Timing,
  timingFigure,
} from "./measure.ts";
import { viewerFigures } from "./viewer.ts";
import { whenAll } from "./watcher.ts";
import { measureWeb } from "./web.ts";

const SIZE = 5000;
const FEW = 5;
const LABELLED = 1000;
const JOINS = 21;
const CHURN_EVERY_MS = 20;

const digest = (text: string) => createHash("sha256").update(text).digest("base64").replace(/=$/, "");
const SSH_KEYS = (n: number) => [
  `ssh-ed25519 ${digest(`${n}`).repeat(2)}`,
  `ecdsa-sha2-nistp256 ${digest(`e${n}`).repeat(3)}`,
  `ssh-rsa ${digest(`r${n}`).repeat(12)}`,
];
const INVENTORY = {
  vendor: "Example Systems",
  model: "Lab 1U",
  cpu: "Example 64-core",
  threads: 128,
  memoryBytes: 2 ** 38,
  disks: [{ type: "NVMe", bytes: 2e12, count: 2 }],
};

/** What admission, the agent and kubelet leave behind. The controller does the rest. */
export async function addHosts(lab: Rollcall, numbers: number[]): Promise<void> {
  const { done } = await whenAll(lab.cluster, HOSTS, numbers.length, ({ status }) => status?.phase === "Joined");
  const kubelets = { ...lab.cluster, clientFor: () => lab.admin };
  const [now, inAMonth] = [0, 30].map((days) =>
    new Date(Date.now() + days * 86_400_000).toISOString().replace(/\.\d+/, ""),
  );
  await inParallel(numbers, async (n) => {
    const [name, keyFingerprint] = [`h${n}`, `SHA256:${digest(`key${n}`)}`];
    await lab.list(
      name,
      { match: { serial: `SN${n}` }, role: roleOf(n) },
      { labels: { "rollcall.internal/rack": `r${n >> 5}` } },
    );
    const pin = {
      keyFingerprint,
      hardwareDigests: [digest(name).slice(0, 22)],
      admittedBy: "Serial",
      admittedAt: now,
      nodeName: name,
    };
    const seen = {
      identity: { serial: `SN${n}`, uuid: crypto.randomUUID() },
      lastCheckIn: now,
      clientCertificateExpiresAt: inAMonth,
      servingCertificateExpiresAt: inAMonth,
    };
    await lab.admin.patch(`${HOSTS}/${name}/status`, { status: { ...pin, ...seen } });
    await createAccount(lab.admin, name, keyFingerprint);
    const reported = {
      "rollcall.internal/mtu": "1500",
      "rollcall.internal/ssh-host-keys": SSH_KEYS(n).join("\n"),
      "rollcall.internal/inventory": JSON.stringify(INVENTORY),
    };
    await lab.createMachine(name, linker({ "internal-ip": addressOf(n), hostname: name, ...reported }));
    await new StandInKubelet({
      cluster: kubelets,
      credential: { token: "" },
      nodeName: name,
      addresses: [addressOf(n)],
      fullSize: true,
    }).register();
  });
  const { process } = await lab.startController();
  await done;
  await sleep(2000);
  await process.stop();
}

export async function benchSettled(churnMinutes: number): Promise<Figure[]> {
  return inLab({ controller: false }, async (lab) => {
    await addHosts(lab, range(FEW));
    await lab.startController();
    const small = await commands(lab, FEW);
    await lab.controller.process.stop();
    await addHosts(lab, range(LABELLED - FEW, FEW));
    const figures = [...small, ...(await labels(lab))];
    await addHosts(lab, range(SIZE - LABELLED, LABELLED));
    figures.push(
      ...(await restart(lab)),
      ...(await commands(lab, SIZE)),
      ...(await measureWeb(lab, SIZE)),
      ...(await viewerFigures(lab, SIZE)),
      ...(await churn(lab, churnMinutes)),
    );
    return [...figures, ...(await oneMoreJoin(lab)), ...(await rackCommands(lab, SIZE))];
  });
}

/** A second, small cluster gives the time to compare with. The two take turns, so both meet the same noise. */
function oneMoreJoin(large: Rollcall): Promise<Figure[]> {
  return inLab({}, async (small) => {
    const times = new Map([small, large].map((lab) => [lab, [] as number[]]));
    for (const n of range(2 * JOINS)) {
      for (const [lab, all] of times) all.push(await joinMs(await lab.listedHost({ hostname: `new${n}` })));
    }
    // The first half warms both up, and gives the small cluster its hosts.
    const [few, many] = [...times.values()].map((all) => median(all.slice(JOINS))) as [number, number];
    return [
      figure(`agent once, start to certificate, among ${JOINS} to ${2 * JOINS} hosts`, few, "ms"),
      figure(`  among ${SIZE} joined hosts, over that`, many / few, "x"),
    ];
  });
}

async function labels(lab: Rollcall): Promise<Figure[]> {
  const reaching = async (value: string, work: () => Promise<unknown>) => {
    const { done } = await whenAll(lab.cluster, NODES, LABELLED, ({ metadata }) => metadata.labels.wave === value);
    return (await millisecondsOf(() => Promise.all([work(), done]))) / 1000;
  };
  const patch = { metadata: { labels: { wave: "bare" } } };
  const floor = await reaching("bare", () =>
    inParallel(range(LABELLED), (n) => lab.admin.patch(`${NODES}/h${n}`, patch), 8),
  );
  const { process } = await lab.startController();
  await sleep(2000);
  let ours = 0;
  const counts = await requestsDuring(lab, async () => {
    ours = await reaching("ours", () =>
      lab.configure({ nodeLabels: { worker: { wave: "ours" }, controlPlane: { wave: "ours" } } }),
    );
    await sleep(2000);
  });
  await process.stop();
  return [
    figure(`One label to ${LABELLED} Nodes: floor`, floor, "s"),
    figure(`One label to ${LABELLED} Nodes: Rollcall`, ours, "s"),
    figure("  writes for each Node", writesIn(counts) / LABELLED, ""),
  ];
}

/** Leaves out the Lease and the policy's dry runs, which are POSTs that store nothing. */
function writesIn(counts: Record<string, number>): number {
  const isWrite = (key: string) =>
    /^(PATCH|PUT|DELETE) (hosts|machines|nodes|service|role|fleetsum)|^POST (hosts|events|fleetsum|service|role)/.test(
      key,
    );
  return Object.entries(counts).reduce((sum, [key, count]) => sum + (isWrite(key) ? count : 0), 0);
}

async function restart(lab: Rollcall): Promise<Figure[]> {
  const kubeconfig = await lab.controllerKubeconfig();
  const runs = { floor: [] as Timing[], ours: [] as Timing[] };
  const counts = await requestsDuring(lab, async () => {
    for (const round of range(3)) {
      if (round > 0) await lab.controller.process.stop();
      const lists = [HOSTS, MACHINES, NODES, "/api/v1/namespaces/rollcall-hosts/serviceaccounts"];
      runs.floor.push(await profile(lab, () => Promise.all(lists.map((path) => readInPages(lab, path)))));
      runs.ours.push(await profile(lab, () => lab.startController({ kubeconfig })));
      await sleep(3000);
    }
  });
  return [
    timingFigure(`Restart with ${SIZE} settled hosts, to ready: floor (the lists alone)`, runs.floor),
    timingFigure(`Restart with ${SIZE} settled hosts, to ready: Rollcall`, runs.ours),
    figure("  writes in three restarts", writesIn(counts), ""),
  ];
}

async function readInPages(lab: Rollcall, path: string, token = ""): Promise<void> {
  const { metadata } = await lab.admin.get(`${path}?limit=500&continue=${encodeURIComponent(token)}`);
  if (metadata.continue) await readInPages(lab, path, metadata.continue);
}

/** Fifty changes a second: heartbeats, new addresses and edited labels, in turn. */
async function churn(lab: Rollcall, minutes: number): Promise<Figure[]> {
  const changes = [
    (name: string) =>
      lab.admin.patch(`${NODES}/${name}/status`, {
        status: { conditions: [{ type: "Ready", status: "True", lastHeartbeatTime: new Date().toISOString() }] },
      }),
    (name: string, step: number) =>
      lab.admin.patch(`${MACHINES}/${name}`, {
        metadata: { annotations: linker({ "internal-ip": addressOf(SIZE + step) }) },
      }),
    (name: string, step: number) => lab.admin.patch(`${HOSTS}/${name}`, { spec: { nodeLabels: { step: `${step}` } } }),
  ];
  const { process } = lab.controller;
  const samples: number[] = [];
  const began = performance.now();
  for (const step of range((minutes * 60_000) / CHURN_EVERY_MS)) {
    await changes[step % changes.length]!(`h${(step * 7) % SIZE}`, step);
    await sleep(Math.max(0, began + step * CHURN_EVERY_MS - performance.now()));
    samples.push(residentMiB(process));
  }
  const fifth = (index: number) =>
    median(samples.slice((index * samples.length) / 5, ((index + 1) * samples.length) / 5));
  return [
    figure(
      `Controller memory with ${SIZE} hosts, peak from its start through ${minutes} min of churn`,
      residentMiB(process, "VmHWM"),
      "MiB",
    ),
    ...range(5).map((index) => figure(`  median in fifth ${index + 1} of that time`, fifth(index), "MiB")),
  ];
}
