import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, test } from "vitest";
import { HOSTS, NODES } from "../lab/cluster/paths.ts";
import { hostPool, labelledHost, POOLS, startWithPools, untilMembers, untilReason } from "../lab/cluster/pools.ts";
import { eventually } from "../lab/support/eventually.ts";

const RACKS = { a: "r1", b: "r1", c: "r2", d: "r3", e: "r4" };
const STANDBY = "rollcall.internal/standby";
const INGRESS = {
  name: "ingress",
  selector: { matchLabels: { flavor: "edge" } },
  spreadTopology: "PerRack",
  count: { active: 2, standby: 1 },
  nodeLabels: { "example.com/ingress": "true" },
  taints: [{ key: "example.com/dedicated", effect: "NoSchedule" }],
};

let lab;
const hosts: Record<string, any> = {};
beforeAll(async () => {
  lab = await startWithPools();
  await Promise.all(
    Object.entries(RACKS).map(async ([hostname, rack]) => {
      hosts[hostname] = await labelledHost(lab, { hostname }, { flavor: "edge", "rollcall.internal/rack": rack });
    }),
  );
});
afterAll(() => lab?.stop());

/** A Node's labels and taints, less Kubernetes's own. */
async function marks(name) {
  const { metadata, spec } = await lab.node(name);
  const labels = Object.entries(metadata.labels).map(([key, value]) => `${key}=${String(value)}`);
  const taints = spec.taints?.map(({ key }) => key) ?? [];
  return [...labels, ...taints].filter((mark) => !mark.includes("kubernetes.io/")).toSorted((x, y) => (x < y ? -1 : 1));
}
const untilMarks = (name, expected) => eventually(async () => expect(await marks(name)).toEqual(expected));
const asMember = (state) => [
  "example.com/dedicated",
  "example.com/ingress=true",
  "rollcall.internal/pool-role=ingress",
  `rollcall.internal/pool-state=${state}`,
  "rollcall.internal/pool=edge",
  ...(state === "Standby" ? [STANDBY] : []),
];

test("a pool spreads its members over racks, and marks their Nodes and Hosts", async () => {
  await lab.admin.create(POOLS, hostPool("edge", { roles: [INGRESS], failover: { after: "1s" } }));
  await untilMembers(lab, "edge", "A C d");
  for (const type of ["Ready", "Scheduled", "ServicesAvailable"]) {
    expect(await untilReason(lab, "edge", type, type)).toMatchObject({ status: "True" });
  }
  await untilMarks("a", asMember("Active"));
  await untilMarks("d", asMember("Standby"));
  expect((await lab.node("d")).spec.taints).toContainEqual({ key: STANDBY, effect: "NoSchedule" });
  expect(await marks("b")).toEqual([]);

  const membership = { name: "edge", role: "ingress", state: "Standby" };
  await eventually(async () => expect((await lab.hostObject("d")).status.pool).toEqual(membership));
  expect((await lab.cli("hosts")).stdout).toMatch(/^d .*edge\/ingress\/Standby/m);
  const { stdout } = await lab.cli("explain", "d");
  expect(stdout).toContain("d is Standby in role ingress of pool edge");
  expect(stdout).toMatch(/example\.com\/ingress.*HostPool edge/);
});

test("a restart writes nothing, so no label is off for a moment", async () => {
  const versions = async () =>
    [...(await lab.admin.list(NODES)), ...(await lab.admin.list(POOLS))].map((each) => each.metadata.resourceVersion);
  const before = await versions();
  await lab.controller.process.stop();
  await lab.startController({ flags: ["--host-pools", "--leader-elect=false"] });
  await sleep(700);
  expect(await versions()).toEqual(before);
});

test("a standby takes over from a Node that stays NotReady, the pool backfills, and nothing fails back", async () => {
  await hosts.a.kubelet.setReady(false);
  await untilMembers(lab, "edge", "b C D");
  await untilMarks("d", asMember("Active"));
  await untilMarks("b", asMember("Standby"));
  await untilMarks("a", []);
  await eventually(async () => expect((await lab.events("d is now Active"))[0]?.reason).toBe("Promoted"));
  await hosts.a.kubelet.setReady(true);
  await eventually(async () => expect((await lab.hostObject("a")).status.pool).toBeUndefined());
  await untilMembers(lab, "edge", "b C D");
});

test("failover pauses while more than half are down, and sits out a MachineConfig reboot", async () => {
  const annotations = { "machineconfiguration.openshift.io/state": "Working" };
  await lab.admin.patch(`${NODES}/c`, { metadata: { annotations } });
  await Promise.all([hosts.c, hosts.d].map((host) => host.kubelet.setReady(false)));
  expect((await untilReason(lab, "edge", "Ready", "FailoverPaused")).message).toBe("2 of 3 members are down: c, d");
  await sleep(2300);
  await untilMembers(lab, "edge", "b C D");

  await hosts.d.kubelet.setReady(true);
  await untilReason(lab, "edge", "Ready", "MemberDown");
  await sleep(2300);
  await untilMembers(lab, "edge", "b C D");
  await hosts.c.kubelet.setReady(true);
  await untilReason(lab, "edge", "Ready", "Ready");
});

test("pools that are created together share no host, and say what is short", async () => {
  const roles = [{ name: "any", selector: {}, count: { active: 5 }, taints: INGRESS.taints }];
  await Promise.all(["one", "two"].map((name) => lab.admin.create(POOLS, hostPool(name, { roles }))));
  for (const name of ["one", "two"]) {
    expect((await untilReason(lab, name, "Scheduled", "NotEnoughHosts")).message).toMatch(/are in another pool$/);
  }
  const held = (await lab.admin.list(POOLS)).flatMap(({ status }) => status.members.map(({ host }) => host));
  expect(held.toSorted()).toEqual(["a", "b", "c", "d", "e"]);
});

test("deleting a pool releases its hosts, labels and taints", async () => {
  await eventually(async () => expect(await marks("e")).toContain("example.com/dedicated"));
  await eventually(async () => expect((await lab.hostObject("e")).status.pool.role).toBe("any"));
  await Promise.all(["one", "two"].map((name) => lab.admin.delete(`${POOLS}/${name}`)));
  await untilMarks("a", []);
  await untilMarks("e", []);
  await eventually(async () => expect((await lab.hostObject("e")).status.pool).toBeUndefined());
});

test("a pool of two promotes no cordoned standby, and does not pause for its last member", async () => {
  const roles = [{ name: "any", selector: {}, count: { active: 1, standby: 1 } }];
  await lab.admin.create(POOLS, hostPool("pair", { roles, failover: { after: "0s" } }));
  await untilMembers(lab, "pair", "A e");
  const cordon = (unschedulable) => lab.admin.patch(`${NODES}/e`, { spec: { unschedulable } });
  await cordon(true);
  await hosts.a.kubelet.setReady(false);
  await untilReason(lab, "pair", "Ready", "MemberDown");
  await sleep(1300);
  await untilMembers(lab, "pair", "A e");
  await cordon(false);
  await untilMembers(lab, "pair", "E");

  await hosts.e.kubelet.setReady(false);
  await untilReason(lab, "pair", "Ready", "MemberDown");
  await hosts.a.kubelet.setReady(true);
  await untilMembers(lab, "pair", "A");
  await hosts.e.kubelet.setReady(true);
  await lab.admin.delete(`${POOLS}/pair`);
});

test("a pool that loses its status keeps its members", async () => {
  await lab.admin.patch(`${POOLS}/edge/status`, { status: null });
  await untilMembers(lab, "edge", "b C D");
});

test("a member whose Host is deleted loses the pool's marks, and keeps its own", async () => {
  await lab.admin.patch(`${HOSTS}/c`, { spec: { nodeLabels: { own: "yes" } } });
  await eventually(async () => expect(await marks("c")).toContain("own=yes"));
  await lab.admin.delete(`${HOSTS}/c`);
  await untilMembers(lab, "edge", "B D e");
  await untilMarks("c", ["own=yes"]);
});

test("a blocked member is replaced at once, and a Node that keeps running keeps the pool's taints", async () => {
  await lab.admin.patch(`${POOLS}/edge`, { spec: { failover: null } });
  expect(await lab.cli("block", "b", "--keep-running")).toMatchObject({ exitCode: 0 });
  await untilMembers(lab, "edge", "a D E");
  await untilMarks("b", ["example.com/dedicated"]);
});

test.each([
  [{ count: { active: -1 } }, "count.active"],
  [{ count: { active: 5000, standby: 1 } }, "at most 5000 members"],
  [{ topologyKey: "zone" }, "give topologyKey or spreadTopology"],
  [{ name: "a\nb" }, "roles[0].name"],
  [{ selector: { matchExpressions: [{ key: "a", operator: "In" }] } }, "In and NotIn need values"],
  [{ nodeLabels: { "node-role.kubernetes.io/master": "" } }, "nodeLabels may not set"],
  [{ nodeLabels: { "a b": "" } }, "a key must be"],
  [{ taints: [{ key: STANDBY, effect: "NoExecute" }] }, "taints may not set"],
])("the schema refuses the role %j", async (change, message) => {
  const reply = await lab.admin.request("POST", POOLS, hostPool("bad", { roles: [{ ...INGRESS, ...change }] }));
  expect([reply.status, reply.body.message]).toEqual([422, expect.stringContaining(message)]);
});

test("the controller's rights over services and Secrets end at the pools' namespace", async () => {
  const controller = lab.cluster.clientFor({ token: await lab.cluster.serviceAccountToken("rollcall", "controller") });
  for (const path of ["/api/v1/secrets", "/api/v1/namespaces/rollcall/secrets", "/apis/apps/v1/deployments"]) {
    expect((await controller.request("GET", path)).status).toBe(403);
  }
  controller.close();
});

test("an upgrade keeps --host-pools, and will not drop it while a pool exists", async () => {
  expect((await lab.cli("install", "--dry-run")).stdout).toContain("keep   Role rollcall-pools/rollcall-pools");
  expect(await lab.cli("install", "--no-host-pools", "--yes")).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining("oc delete hostpool edge"),
  });
});

test("uninstall leaves no standby tainted", async () => {
  await untilMarks("a", asMember("Standby"));
  const { exitCode, stdout } = await lab.cli("uninstall", "--yes");
  expect([exitCode, stdout]).toEqual([0, expect.stringContaining("Every HostPool goes too")]);
  expect(await marks("a")).toEqual(["example.com/dedicated", "example.com/ingress=true"]);
});
