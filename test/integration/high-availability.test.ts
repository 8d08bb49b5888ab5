import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { Kube } from "../../src/kube/client.ts";
import { kubeconfigSource } from "../../src/kube/kubeconfig.ts";
import { Election } from "../../src/kube/lease.ts";
import { Transport } from "../../src/kube/transport.ts";
import { FaultProxy, isWatch, isWrite } from "../lab/chaos/fault-proxy.ts";
import { LEASE, LINKER, MACHINES } from "../lab/cluster/paths.ts";
import { startRollcall } from "../lab/cluster/rollcall.ts";
import { eventually } from "../lab/support/eventually.ts";
import { startProcess } from "../lab/support/processes.ts";

let lab;
beforeAll(async () => (lab = await startRollcall({ controller: false })));
afterAll(() => lab?.stop());

const PAST_THE_LEASE = { timeoutMs: 40_000 };
let machines = 0;

/** No replica's proxy lets this Machine's status be written, so whoever leads keeps trying. */
const isStuck = ({ method, url }) => method === "PATCH" && url.includes("/machines/stuck/");

/** A controller behind a proxy of its own. */
async function replica(...flags) {
  const proxy = await FaultProxy.start(lab.cluster);
  proxy.inject({ status: 429, retryAfterSeconds: 1 }, isStuck, Infinity);
  const kubeconfig = join(lab.cluster.dir, `${new URL(proxy.url).port}.kubeconfig`);
  const credential = { token: await lab.cluster.serviceAccountToken("rollcall", "controller") };
  await writeFile(kubeconfig, proxy.kubeconfigText(credential));
  const running = await lab.startController({ kubeconfig, flags });
  onTestFinished(async () => {
    await running.process.stop("SIGKILL");
    proxy.stop();
    await lab.admin.request("DELETE", LEASE);
  });
  return {
    ...running,
    proxy,
    writes: (since = 0) => proxy.exchanges.filter((exchange) => isWrite(exchange) && exchange.at > since),
    leads: (patience?) => running.process.waitForOutput(/became leader/, patience),
  };
}

async function pair(...flags) {
  const leader = await replica(...flags);
  await leader.leads();
  return [leader, await replica(...flags)];
}

async function addWork() {
  const name = `m${++machines}`;
  await lab.createMachine(name, { [`${LINKER}/internal-ip`]: `10.2.0.${machines}` });
  return name;
}

const promoted = (name, patience?) =>
  eventually(async () => expect(await lab.addresses(name)).toHaveLength(1), patience);

const stop = (...replicas) => Promise.all(replicas.map(({ process }) => process.stop()));

test("of two ready replicas only the leader writes, and a clean stop hands over before the lease could lapse", async () => {
  const [leader, standby] = await pair();
  await lab.joinedHost({ hostname: "w01" });
  expect([await leader.metric("rollcall_leader"), await standby.metric("rollcall_leader")]).toEqual([1, 0]);
  expect([await leader.isReady(), await standby.isReady()]).toEqual([true, true]);
  expect(leader.writes()).not.toEqual([]);
  expect(standby.writes()).toEqual([]);

  const before = (await lab.admin.get(LEASE)).spec;
  expect(await leader.process.stop()).toMatchObject({ exitCode: 0, stderr: expect.stringContaining('"stopped"') });
  await promoted(await addWork());
  const after = (await lab.admin.get(LEASE)).spec;
  expect(after.leaseTransitions).toBe(before.leaseTransitions + 1);
  expect(Date.parse(after.acquireTime)).toBeLessThan(Date.parse(before.renewTime) + before.leaseDurationSeconds * 1000);
  await stop(standby);
});

test("a controller on a workstation waits for the same lease, and then takes it", async () => {
  const inCluster = await replica();
  await inCluster.leads();
  const quiet = ["--metrics-bind-address=0", "--health-probe-bind-address=0"];
  const workstation = startProcess(lab.cliCommand("controller", ...quiet));
  await workstation.waitForOutput(/"ready"/);
  await promoted(await addWork());
  expect(workstation.stderr).not.toContain("became leader");

  await stop(inCluster);
  const [, identity] = await workstation.waitForOutput(/became leader","identity":"([^"]+)/);
  await promoted(await addWork());
  expect((await lab.admin.get(LEASE)).spec.holderIdentity).toBe(identity);
  expect((await workstation.stop()).exitCode).toBe(0);
  expect((await lab.admin.get(LEASE)).spec.holderIdentity).toBe("");
});

test("two controllers that were given different namespaces for the Lease never both lead", async () => {
  const first = await replica("--leader-election-namespace=default");
  await first.leads();
  const second = await replica("--leader-election-namespace=kube-public");
  const looks = () => second.proxy.exchanges.filter(({ url }) => url.includes("/leases"));
  await promoted(await addWork());
  await eventually(() => expect(looks().length).toBeGreaterThan(2));
  expect([await first.metric("rollcall_leader"), await second.metric("rollcall_leader")]).toEqual([1, 0]);
  expect([second.writes(), second.process.stderr.includes("became leader")]).toEqual([[], false]);

  await stop(first);
  const [, identity] = await second.process.waitForOutput(/became leader","identity":"([^"]+)/);
  expect((await lab.admin.get(LEASE)).spec.holderIdentity).toBe(identity);
});

test("a standby whose watch was dropped catches up before it gives out an address", async () => {
  const [leader, standby] = await pair();
  await lab.createMachine("newcomer");
  await sleep(500);
  standby.proxy.silence((exchange) => isWatch(exchange) && exchange.url.includes("/machines"));
  standby.proxy.restore({ cutSilenced: false });
  const incumbent = await addWork();
  await promoted(incumbent);
  await stop(leader);

  const annotations = { [`${LINKER}/internal-ip`]: `10.2.0.${machines}` };
  await lab.admin.patch(`${MACHINES}/newcomer`, { metadata: { annotations } });
  // Sooner than the watch's own deadline of at least 19 s would tell it.
  await standby.process.waitForOutput(/AddressInUse/, { timeoutMs: 15_000 });
  expect(await lab.addresses("newcomer")).toEqual([]);
  await stop(standby);
});

test("a leader whose cache stays stale gives the lease to a replica that can work", async () => {
  const [leader, standby] = await pair("--watch-timeout=2");
  leader.proxy.inject({ status: 500 }, ({ url }) => url.includes("/nodes"), Infinity);
  leader.proxy.cut(isWatch);
  await standby.leads();
  await promoted(await addWork());
  await leader.process.waitForOutput(/lost the lease/);
  await stop(leader, standby);
});

test("a leader does not lead when its workstation wakes from a sleep, which only the wall clock shows", async () => {
  const kube = new Kube(new Transport(kubeconfigSource({ kubeconfig: lab.cluster.adminKubeconfig })));
  const log = { info() {}, warn() {}, error() {} };
  const lease = { namespace: "default", name: "laptop" };
  const election = new Election({ kube, lease, identity: "me", log, isFit: () => true, onChange() {} });
  const ended = new AbortController();
  const running = election.run(ended.signal);
  onTestFinished(() => {
    vi.useRealTimers();
    ended.abort();
    return running.then(() => kube.transport.close());
  });
  await eventually(() => expect(election.leading).toBe(true));
  vi.setSystemTime(Date.now() + 60_000);
  expect(election.leading).toBe(false);
});

describe("a leader that cannot hand back its lease", () => {
  beforeAll(() => lab.createMachine("stuck", { [`${LINKER}/internal-ip`]: "10.2.1.1" }));

  test("is followed after a crash, but only once the lease has lapsed", async () => {
    const [leader, standby] = await pair();
    await leader.process.stop("SIGKILL");
    const before = (await lab.admin.get(LEASE)).spec;
    await standby.leads(PAST_THE_LEASE);
    const { acquireTime } = (await lab.admin.get(LEASE)).spec;
    expect(Date.parse(acquireTime)).toBeGreaterThan(Date.parse(before.renewTime) + before.leaseDurationSeconds * 1000);
  });

  test("writes nothing when it wakes from a freeze, although it still has work in hand", async () => {
    const [leader, standby] = await pair();
    await eventually(() => expect(leader.writes().filter(isStuck)).not.toEqual([]));
    leader.process.signal("SIGSTOP");
    await standby.leads(PAST_THE_LEASE);
    const woken = performance.now();
    leader.process.signal("SIGCONT");
    await leader.process.waitForOutput(/lost the lease/);
    await sleep(1000);
    expect(leader.writes(woken)).toEqual([]);
    expect(await leader.metric("rollcall_leader")).toBe(0);
  });

  test("stops writing when it is cut off from the Lease alone, before the standby starts", async () => {
    const [leader, standby] = await pair();
    leader.proxy.silence(({ url }) => url.includes("/leases"));
    await standby.leads(PAST_THE_LEASE);
    await eventually(() => expect(standby.writes()).not.toEqual([]));
    await sleep(1500);
    expect(leader.writes().length).toBeGreaterThan(3);
    expect(leader.writes(standby.writes()[0].at)).toEqual([]);
    expect(await leader.metric("rollcall_leader")).toBe(0);
  });
});
