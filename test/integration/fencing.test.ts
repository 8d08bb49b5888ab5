import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { LabBmc, PASSWORD, USERNAME } from "../lab/bmc/bmc.ts";
import { jumpingCli } from "../lab/bmc/jump.ts";
import { BMC_SECRETS, createBmcSecret } from "../lab/bmc/secrets.ts";
import { startMortalLeader } from "../lab/chaos/mortal-leader.ts";
import { HOSTS, NODES } from "../lab/cluster/paths.ts";
import { hostPool, labelledHost, POOLS, untilMembers, untilReason } from "../lab/cluster/pools.ts";
import { condition, startRollcall } from "../lab/cluster/rollcall.ts";
import { startNetwork } from "../lab/hosts/network.ts";
import { RealHost } from "../lab/hosts/real-host.ts";
import { runService } from "../lab/stand-ins/service-pod.ts";
import { eventually } from "../lab/support/eventually.ts";
import { mustRun } from "../lab/support/processes.ts";
import { lacks } from "../lab/support/requirements.ts";

const TAINT = { key: "node.kubernetes.io/out-of-service", value: "nodeshutdown", effect: "NoExecute" };
const STAND_INS = ["b", "c", "d", "e"];

let lab, leader, proxy, pool;
const hosts: Record<string, any> = {};
const bmcs: Record<string, LabBmc> = {};

beforeAll(async () => {
  lab = await startRollcall({ render: ["--host-pools"], controller: false });
  [leader] = await Promise.all([startMortalLeader(lab), createBmcSecret(lab)]);
  ({ proxy } = leader);
  await Promise.all(
    STAND_INS.map(async (hostname, n) => {
      hosts[hostname] = await labelledHost(lab, { hostname, addresses: [`192.0.2.${21 + n}`] }, { id: hostname });
    }),
  );
});
afterAll(() => lab?.stop());
afterEach(async () => {
  await lab.admin.delete(`${POOLS}/${pool}`);
  for (const name of STAND_INS) await hosts[name].kubelet.setReady(true);
  expect(leader.logs() + JSON.stringify(await lab.events(pool))).not.toMatch(RegExp(`${PASSWORD}|LAB\\d`));
});

/** The BMC is that of the host `owner`. A Cisco has its serial in its path too, where a log could pick it up. */
async function giveBmc(name, owner = name, more = {}) {
  const { serial, uuid } = (await lab.hostObject(owner)).status.identity;
  const bmc = (bmcs[name] = await LabBmc.start({ vendor: "cisco", serial, uuid }));
  onTestFinished(() => bmc.stop());
  await lab.admin.patch(`${HOSTS}/${name}`, { spec: { bmc: { ...bmc.spec, credentialsName: null, ...more } } });
  return bmc;
}

/** Over the hosts in `members`, which has the actives in capitals. */
async function createPool(name, members, spec) {
  pool = name;
  const selector = { matchExpressions: [{ key: "id", operator: "In", values: members.toLowerCase().split(" ") }] };
  const count = { active: members.match(/[A-Z]/g).length, standby: members.match(/[a-z]/g).length };
  await lab.admin.create(
    POOLS,
    hostPool(name, { roles: [{ name: "web", selector, count }], failover: { after: "0s" }, ...spec }),
  );
  await untilMembers(lab, name, members);
}

const status = async () => (await lab.admin.get(`${POOLS}/${pool}`)).status;
const steps = async () => ((await status()).fences ?? []).map(({ host, step }) => `${host} ${step}`);
const taintOf = async (name) => (await lab.node(name)).spec.taints?.find(({ key }) => key === TAINT.key);
const secretReads = () => proxy.exchanges.filter(({ url }) => url.includes("rollcall-bmc"));

test("External waits for somebody else's taint, and touches neither BMC, Secret nor taint", async () => {
  const bmc = await giveBmc("b");
  await createPool("external", "B C d", { fencing: "External" });
  await hosts.b.kubelet.setReady(false);
  expect((await untilReason(lab, pool, "Ready", "AwaitingFence")).message).toMatch(`${TAINT.key} on b`);
  await untilMembers(lab, pool, "B C d");
  await lab.admin.patch(`${NODES}/b`, { spec: { taints: [TAINT] } });
  await untilMembers(lab, pool, "C D");

  await hosts.b.kubelet.setReady(true);
  await eventually(async () =>
    expect(condition({ status: await status() }, "Scheduled").message).toMatch("1 is out of service"),
  );
  expect([await taintOf("b"), bmc.connections, secretReads()]).toEqual([TAINT, 0, []]);
  await lab.admin.patch(`${NODES}/b`, { spec: { taints: null } });
  await untilMembers(lab, pool, "b C D");

  await expect(lab.admin.patch(`${HOSTS}/b`, { spec: { taints: [TAINT] } })).rejects.toThrow(/422/);
  const roles = [{ name: "web", selector: {}, count: { active: 1 }, taints: [TAINT] }];
  await expect(lab.admin.patch(`${POOLS}/${pool}`, { spec: { roles } })).rejects.toThrow(/422/);
});

test("the controller reads no BMC's Secret until power fencing is asked for, and never chooses where one goes", async () => {
  const controller = lab.cluster.clientFor({ token: await lab.cluster.serviceAccountToken("rollcall", "controller") });
  onTestFinished(() => controller.close());
  const reads = () =>
    Promise.all(
      [`${BMC_SECRETS}/default`, BMC_SECRETS].map(async (path) => (await controller.request("GET", path)).status),
    );
  const bmc = await giveBmc("b");
  await createPool("ungranted", "B c", { fencing: "PowerOff" });
  await untilReason(lab, pool, "Fenceable", "PowerFencingNotGranted");
  expect([await reads(), bmc.connections]).toEqual([[403, 403], 0]);

  await mustRun(lab.cliCommand("install", "--power-fencing", "--yes"));
  await eventually(async () => expect(await reads()).toEqual([200, 403]));
  for (const change of [{ address: "redfish://127.0.0.1:1" }, null]) {
    await expect(controller.patch(`${HOSTS}/b`, { spec: { bmc: change } })).rejects.toThrow(/may not change spec.bmc/);
  }
  const host = {
    apiVersion: "rollcall.internal/v1alpha1",
    kind: "Host",
    metadata: { name: "x" },
    spec: { bmc: bmc.spec },
  };
  await expect(controller.create(HOSTS, host)).rejects.toThrow(/may not change spec.bmc/);
});

test("a BMC that could not fence shows beforehand, and a wrong password is tried once, whoever leads", async () => {
  await createBmcSecret(lab, "stale", "wrong");
  const [locked, renewed, crossed] = [
    await giveBmc("b", "b", { credentialsName: "stale" }),
    await giveBmc("c", "c", { certificateFingerprint: Array(32).fill("00").join(":") }),
    await giveBmc("d", "e"),
  ];
  await createPool("checked", "B C D e", { fencing: "PowerOff" });
  expect((await untilReason(lab, pool, "Fenceable", "BmcUnusable")).message).toMatch(
    /NoBmc for e: .*CertificateChanged for c: .*LoginRefused for b: .*WrongHardware for d: /,
  );
  await hosts.b.kubelet.setReady(false);
  await untilReason(lab, pool, "Ready", "FenceFailed");

  const fiveMinutesAgo = new Date(Date.now() - 300_000).toISOString();
  const bmcChecks = (await status()).bmcChecks.map((check) => ({ ...check, at: fiveMinutesAgo }));
  await leader.kill(() => lab.admin.patch(`${POOLS}/${pool}/status`, { status: { bmcChecks } }));
  await eventually(() =>
    expect(secretReads().filter(({ url, status }) => url.endsWith("stale") && status)).toHaveLength(2),
  );
  await hosts.b.kubelet.setReady(true);
  await untilReason(lab, pool, "Ready", "BmcUnusable");
  expect([locked.requests.length, locked.wrongLogins, renewed.httpBytes, crossed.resets]).toEqual([2, 1, 0, []]);

  await lab.admin.patch(`${BMC_SECRETS}/stale`, { stringData: { password: PASSWORD } });
  await leader.kill();
  for (const name of ["c", "d", "e"]) await giveBmc(name);
  await untilReason(lab, pool, "Fenceable", "Fenceable");
  expect(Object.values(bmcs).flatMap(({ resets }) => resets)).toEqual([]);
});

test("nothing is switched or tainted for a master, other hardware, a silent BMC, or a Node that is Ready again", async () => {
  for (const name of STAND_INS) await giveBmc(name);
  await createPool("guarded", "B C d e", { fencing: "PowerOff" });
  await untilReason(lab, pool, "Fenceable", "Fenceable");

  // The controller's watch does not show it that b is back.
  const held = bmcs.b.holdAt(({ login }) => login === "right");
  await hosts.b.kubelet.setReady(false);
  const release = await held;
  expect(await steps()).toEqual(["b Intended"]);
  proxy.silence(({ url }) => /\/nodes\?.*watch=true/.test(url));
  await hosts.b.kubelet.setReady(true);
  bmcs.b!.intercept = () => {};
  release();
  await eventually(async () => expect(await steps()).toEqual([]));
  proxy.restore();

  bmcs.b!.system.fields.SerialNumber = "LAB9999";
  bmcs.c!.stop();
  for (const [name, fault] of [
    ["b", "WrongHardware"],
    ["c", "BmcUnreachable"],
  ]) {
    await hosts[name].kubelet.setReady(false);
    expect((await untilReason(lab, pool, "Ready", "FenceFailed")).message).toMatch(`${fault} for ${name}`);
    expect(await taintOf(name)).toBeUndefined();
    await hosts[name].kubelet.setReady(true);
    await untilReason(lab, pool, "Ready", "BmcUnusable");
  }
  await untilMembers(lab, pool, "B C d e");

  await hosts.c.kubelet.setReady(false);
  await lab.admin.patch(`${HOSTS}/c`, { spec: { role: "ControlPlane" } });
  await untilMembers(lab, pool, "B D e");
  await lab.admin.patch(`${NODES}/d`, { metadata: { labels: { "node-role.kubernetes.io/master": "" } } });
  await hosts.d.kubelet.setReady(false);
  await untilMembers(lab, pool, "B E");
  expect([await steps(), STAND_INS.flatMap((name) => bmcs[name]!.resets)]).toEqual([[], []]);
});

const NEEDS = ["root", "containerd", "haproxy", "sshd", "ssh", "curl"];

describe.skipIf(lacks(...NEEDS))("with a real kubelet, HAProxy and jump host", () => {
  const WEB = `require("node:http").createServer((_, r) => r.end(process.argv[1])).listen(8080, process.argv[2], () => console.log("up"))`;

  test("a member that hangs is switched off before its standby serves, though the leader dies at each step", async () => {
    const network = await startNetwork(lab.cluster);
    onTestFinished(() => network.stop());
    const host = await RealHost.create(network, { hostname: "a", addresses: ["192.0.2.11"], serial: "LAB2001" });
    await lab.list("a", { match: { serial: "LAB2001" } }, { labels: { id: "a" } });
    await lab.phase("a", "Listed");
    expect((await host.register()).exitCode).toBe(0);
    const kubelet = await host.machine.startKubelet({ nodeIPs: ["192.0.2.11"] });
    await network.gateway.ip("address", "add", "192.0.2.21/24", "dev", "br0");
    const web = host.machine.spawn([process.execPath, "-e", WEB, "a", "192.0.2.11"]);
    network.gateway.spawn([process.execPath, "-e", WEB, "b", "192.0.2.21"]);
    const [bmc] = [await giveBmc("a"), await giveBmc("b")];
    bmc.system.onPower = (state) =>
      state === "On" ? host.startKubelet() : Promise.all([kubelet.stop("SIGKILL"), web.stop("SIGKILL")]);
    await eventually(async () => expect(condition(await lab.node("a"), "Ready")?.status).toBe("True"), {
      timeoutMs: 60_000,
    });
    await lab.phase("a", "Joined");

    const key = join(lab.cluster.dir, "operator");
    await mustRun(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key]);
    const services = {
      loadBalancer: [{ name: "web", image: "haproxy", role: "web", port: 80, targetPort: 8080 }],
      jumpHost: [
        { name: "jump", image: "jump", sshAuthorizedKeys: [await readFile(`${key}.pub`, "utf8")], forwardBMCs: true },
      ],
    };
    await createPool("edge", "A b", { fencing: "PowerOff", services });
    await untilReason(lab, pool, "Fenceable", "Fenceable");
    await untilReason(lab, pool, "ServicesAvailable", "RollingOut");
    async function served() {
      const haproxy = await runService(lab.cluster, network.gateway, "edge-web");
      return network.gateway
        .mustRun(["curl", "-sS", "--noproxy", "*", "http://127.0.0.1:8000/"])
        .finally(() => haproxy.stop());
    }
    await eventually(async () => expect(await served()).toBe("a"));

    const isReading = ({ path }) => path === bmc.system.path;
    const refuse = (path, isTime = () => true) => {
      const before = proxy.injected;
      proxy.inject(
        { status: 500 },
        ({ method, url }) => method === "PATCH" && url.includes(path) && isTime(),
        Infinity,
      );
      return eventually(() => expect(proxy.injected).toBeGreaterThan(before));
    };
    const hasTainted = () =>
      proxy.exchanges.some(({ url, status, at }) => url.endsWith("/nodes/a") && status === 200 && at > lastDeath);
    // Where each leader gets stuck and is killed, and what must hold then.
    const deaths = [
      [() => bmc.holdAt(isReading), "Intended", "On", undefined],
      [() => bmc.holdAt(({ method }) => method === "POST"), "Switching", "On", undefined],
      [() => bmc.holdAt((request) => isReading(request) && bmc.system.power === "Off"), "Switching", "Off", undefined],
      [() => refuse("/nodes/a"), "Off", "Off", undefined],
      [() => refuse("/hostpools/edge", hasTainted), "Off", "Off", expect.objectContaining(TAINT)],
    ] as const;
    let lastDeath = 0;
    let stuck = deaths[0][0]();
    kubelet.signal("SIGSTOP");
    await lab.markUnreachable("a");
    for (const [index, [, step, power, taint]] of deaths.entries()) {
      await stuck;
      // What is held may be a routine check of the BMC, or another write to the Node, that came just before.
      await eventually(async () => expect([await steps(), bmc.system.power]).toEqual([[`a ${step}`], power]));
      await leader.kill(async () => {
        expect([await steps(), bmc.system.power, await taintOf("a")]).toEqual([[`a ${step}`], power, taint]);
        expect([kubelet.running, web.running]).toEqual([power === "On", power === "On"]);
        await untilMembers(lab, pool, "A b");
        lastDeath = performance.now();
        bmc.intercept = () => {};
        proxy.clearInjections();
        stuck = deaths[index + 1]?.[0]();
      });
    }
    await untilMembers(lab, pool, "B");
    await eventually(async () => expect(await served()).toBe("b"));
    // Each of the last four leaders sends one, and one more if it tries again before it is killed.
    expect(bmc.resets.length).toBeGreaterThanOrEqual(4);
    expect([new Set(bmc.resets), bmcs.b!.resets]).toEqual([new Set(["ForceOff"]), []]);
    expect((await lab.cli("history", "a")).stdout).toMatch(/PowerOff.*rollcall:controller.*fence it for the pool edge/);

    // From here the BMC answers only on the jump host's own loopback.
    bmc.stop();
    bmc.serveOn(await network.listen(bmc.port));
    await runService(lab.cluster, network.gateway, "edge-jump");
    const [{ key: hostKey }] = (await status()).jumpHostKeys;
    const viaJump = await jumpingCli(lab, network.gateway, { identity: key, hostKey });
    const login = [`--username=${USERNAME}`, "--password-stdin", "--yes"];
    expect((await viaJump("inventory", "discover", bmc.address, ...login)).stdout).toMatch(",LAB2001,");
    expect(await viaJump("power", "a", "on")).toMatchObject({ exitCode: 0, stdout: "a is On.\n" });
    await untilMembers(lab, pool, "a B");
    await eventually(async () => expect([await taintOf("a"), await steps()]).toEqual([undefined, []]));

    await lab.admin.patch(`${HOSTS}/e`, { spec: { bmc: { address: "127.0.0.1:1" } } });
    expect(await viaJump("replace", "e", "--power-off", "--force", "--yes")).toMatchObject({
      exitCode: 1,
      stderr: expect.stringMatching(/^error: .*administratively prohibited.*forwardBMCs.*\n$/),
    });
  }, 240_000);
});
