import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { createNode, linker, OWNED, settled, taintsOf } from "../lab/cluster/annotated.ts";
import { CONFIG, HOSTS, MACHINES, NODES } from "../lab/cluster/paths.ts";
import { condition, startRollcall } from "../lab/cluster/rollcall.ts";
import { eventually } from "../lab/support/eventually.ts";

const ROLE = "node-role.kubernetes.io";
const NOT_BALANCED = "node.kubernetes.io/exclude-from-external-load-balancers";

let lab;
beforeAll(async () => {
  lab = await startRollcall();
  await lab.configure({ nodeLabels: { controlPlane: { tier: "control" }, worker: { tier: "work" } } });
});
afterAll(() => lab?.stop());

const setHost = (name, spec) => lab.admin.patch(`${HOSTS}/${name}`, { spec });
const gpu = (value) => ({ key: "gpu", value, effect: "NoSchedule" });

/** Waits until the Node has exactly these labels besides kubelet's own, and these taints. */
function comesTo(name, labels, taints: string[] = []) {
  return eventually(async () => {
    const node = await lab.node(name);
    const given = Object.entries(node.metadata.labels ?? {}).filter(([key]) => !key.startsWith("kubernetes.io/"));
    expect([Object.fromEntries(given), taintsOf(node)]).toEqual([labels, taints]);
    return node;
  });
}

async function writesDuring(change) {
  await settled(lab);
  const before = await lab.cluster.apiRequestCounts();
  await change();
  await settled(lab);
  const after = await lab.cluster.apiRequestCounts();
  const writes = Object.keys(after).filter((key) => /^(PATCH|PUT|APPLY) (nodes|machines)/.test(key));
  return Object.fromEntries(writes.map((key) => [key, after[key] - (before[key] ?? 0)]).filter(([, count]) => count));
}

describe.concurrent("a joined host", () => {
  test("gets its role's labels and one tier's, and loses them with the role", async () => {
    await lab.joinedHost({ hostname: "r01" });
    await comesTo("r01", { tier: "work" });
    for (const [role, labels] of [
      ["Worker", { tier: "work", [`${ROLE}/worker`]: "" }],
      ["ControlPlane", { tier: "control", [`${ROLE}/control-plane`]: "", [NOT_BALANCED]: "" }],
      ["Infra", { tier: "work", [`${ROLE}/infra`]: "" }],
      ["APIServer", { tier: "work", [`${ROLE}/api-server`]: "" }],
      ["Bastion", {}],
      [null, { tier: "work" }],
    ]) {
      await setHost("r01", { role });
      await comesTo("r01", labels);
    }
  });

  test("that is a master and a worker too stays behind the load balancers", async () => {
    await lab.joinedHost({ hostname: "m01" }, { role: "ControlPlane" });
    const master = { tier: "control", [`${ROLE}/control-plane`]: "" };
    await comesTo("m01", { ...master, [NOT_BALANCED]: "" });
    // As the machine-config operator does when masters become schedulable.
    await lab.admin.patch(`${NODES}/m01`, { metadata: { labels: { [`${ROLE}/worker`]: "" } } });
    await comesTo("m01", { ...master, [`${ROLE}/worker`]: "" });
  });

  test("gets its Host's labels over the tier's, and its Machine's over both, with the conflict reported", async () => {
    await lab.joinedHost({ hostname: "p01" }, { nodeLabels: { tier: "host" }, taints: [gpu("host")] });
    await comesTo("p01", { tier: "host" }, ["gpu=host:NoSchedule"]);

    await lab.admin.patch(`${MACHINES}/p01`, {
      spec: { metadata: { labels: { tier: "spec" } }, taints: [gpu("spec")] },
    });
    await comesTo("p01", { tier: "spec" }, ["gpu=spec:NoSchedule"]);
    const message =
      `tier is "spec" from the Machine's spec, not "host" from the Host; ` +
      `gpu:NoSchedule is "spec" from the Machine's spec, not "host" from the Host`;
    const reported = async () => condition(await lab.hostObject("p01"), "LabelsApplied");
    await eventually(async () => {
      expect(await reported()).toMatchObject({ status: "False", reason: "LabelConflict", message });
      expect((await lab.events("p01")).filter(({ type }) => type === "Warning")).toMatchObject([{ message }]);
    });

    await lab.admin.patch(`${MACHINES}/p01`, { spec: { metadata: { labels: { tier: "a slip" } }, taints: null } });
    await eventually(async () => expect(await reported()).toMatchObject({ reason: "InvalidLabel" }));
    await comesTo("p01", { tier: "spec" }, ["gpu=host:NoSchedule"]);

    await lab.admin.patch(`${MACHINES}/p01`, { spec: { metadata: null } });
    await comesTo("p01", { tier: "host" }, ["gpu=host:NoSchedule"]);
    await eventually(async () => expect(await reported()).toBeUndefined());
  });

  test("loses the keys that leave its Host, and keeps everybody else's", async () => {
    await lab.joinedHost({ hostname: "o01" });
    const taints = [{ key: "drain", effect: "NoExecute" }];
    await lab.admin.patch(`${NODES}/o01`, { metadata: { labels: { team: "db", agreed: "yes" } }, spec: { taints } });
    await comesTo("o01", { tier: "work", team: "db", agreed: "yes" }, ["drain=:NoExecute"]);

    await setHost("o01", { nodeLabels: { rack: "r7", agreed: "yes" }, taints: [gpu("a"), ...taints] });
    const all = [
      { tier: "work", team: "db", agreed: "yes", rack: "r7" },
      ["drain=:NoExecute", "gpu=a:NoSchedule"],
    ] as const;
    const node = await comesTo("o01", all[0], [...all[1]]);
    expect(JSON.parse(node.metadata.annotations[OWNED])).toEqual({
      labels: ["rack", "tier"],
      taints: ["gpu:NoSchedule"],
    });

    await lab.admin.patch(`${NODES}/o01`, { metadata: { labels: { rack: null } }, spec: { taints } });
    await comesTo("o01", all[0], [...all[1]]);

    await setHost("o01", { nodeLabels: null, taints: null });
    await comesTo("o01", { tier: "work", team: "db", agreed: "yes" }, ["drain=:NoExecute"]);
  });

  test("cannot edit the ownership record or keep a label of its own choosing, and still reports", async () => {
    const host = await lab.joinedHost({ hostname: "k01" }, { nodeLabels: { rack: "r7" } });
    const { metadata } = await comesTo("k01", { tier: "work", rack: "r7" });
    const pem = await host.read("var/lib/kubelet/pki/kubelet-client-current.pem");
    const kubelet = lab.cluster.clientFor({ cert: pem, key: pem });
    lab.onStop(() => kubelet.close());

    for (const path of [`${NODES}/k01`, `${NODES}/k01/status`]) {
      for (const record of ['{"labels":["team"]}', null]) {
        const { body } = await kubelet.request("PATCH", path, { metadata: { annotations: { [OWNED]: record } } });
        expect(body.message).toMatch(`a node may not change ${OWNED}`);
      }
    }
    await host.kubelet.setReady(false);
    await kubelet.patch(`${NODES}/k01`, { metadata: { labels: { rack: "r1" }, annotations: { note: "mine" } } });
    const node = await comesTo("k01", { tier: "work", rack: "r7" });
    expect(condition(node, "Ready").status).toBe("False");
    expect(node.metadata.annotations).toEqual({ ...metadata.annotations, note: "mine" });

    await lab.admin.delete(`${NODES}/k01`);
    const { body } = await kubelet.request("POST", NODES, {
      metadata: { name: "k01", annotations: { [OWNED]: "{}" } },
    });
    expect(body.message).toMatch(`a node may not change ${OWNED}`);
    await host.kubelet.register();
    await comesTo("k01", { tier: "work", rack: "r7" });
  });
});

describe("the API server refuses", () => {
  const tryHost = (spec) =>
    lab.admin.request("POST", `${HOSTS}?dryRun=All`, {
      apiVersion: "rollcall.internal/v1alpha1",
      kind: "Host",
      metadata: { name: "x" },
      spec,
    });
  const tryConfig = (nodeLabels) => lab.admin.request("PATCH", `${CONFIG}?dryRun=All`, { spec: { nodeLabels } });
  const prefix = (length) => "a".repeat(length);

  test.each([
    ["an ordinary label", "example.com/Rack_1.a", "r-7_B.2", true],
    ["an empty value", "a", "", true],
    ["the longest of each part", `${prefix(253)}/${prefix(63)}`, prefix(63), true],
    ["an empty key", "", "x", false],
    ["a space in a key", "a b", "x", false],
    ["a key that ends in a new line", "a\n", "x", false],
    ["a key that starts with a dash", "-a", "x", false],
    ["two slashes", "a/b/c", "x", false],
    ["an empty prefix", "/a", "x", false],
    ["capitals in a prefix", "Example.com/a", "x", false],
    ["too long a name", prefix(64), "x", false],
    ["too long a prefix", `${prefix(254)}/a`, "x", false],
    ["a space in a value", "a", "x y", false],
    ["a value that ends in a dot", "a", "x.", false],
    ["a value beyond ASCII", "a", "é", false],
    ["too long a value", "a", prefix(64), false],
  ])("on a Host and a RollcallConfig just what it refuses on a Node: %s", async (_, key, value, isValid) => {
    const labels = { [key]: value };
    const replies = await Promise.all([
      lab.admin.request("POST", `${NODES}?dryRun=All`, { metadata: { name: "x", labels } }),
      tryHost({ nodeLabels: labels }),
      tryHost({ taints: [{ key, value, effect: "NoSchedule" }] }),
      tryConfig({ worker: labels }),
      tryConfig({ controlPlane: labels }),
    ]);
    expect(replies.map(({ status }) => status)).toEqual(isValid ? [201, 201, 201, 200, 200] : Array(5).fill(422));
  });

  test.each([
    ["an unknown role", { role: "Master" }, /Unsupported value: "Master".*"ControlPlane"/],
    ["an unknown effect", { taints: [{ key: "a", effect: "Never" }] }, /Unsupported value: "Never"/],
    ["one taint twice", { taints: [gpu("a"), gpu("b")] }, /Duplicate value/],
  ])("%s", async (_, spec, message) => {
    expect((await tryHost(spec)).body.message).toMatch(message);
  });
});

test("deleting a Host strips nothing, and nor does making it again", async () => {
  const spec = { role: "Infra", nodeLabels: { rack: "r7" }, taints: [gpu("a")] };
  const host = await lab.joinedHost({ hostname: "d01" }, spec);
  await comesTo("d01", { tier: "work", rack: "r7", [`${ROLE}/infra`]: "" }, ["gpu=a:NoSchedule"]);
  const writes = await writesDuring(async () => {
    await lab.admin.delete(`${HOSTS}/d01`);
    await settled(lab);
    await lab.list("d01", { match: { serial: host.serial }, ...spec });
    await eventually(async () => expect((await lab.hostObject("d01")).status?.nodeName).toBe("d01"));
  });
  expect(writes).not.toHaveProperty("PATCH nodes");
  await setHost("d01", { nodeLabels: null });
  await comesTo("d01", { tier: "work", [`${ROLE}/infra`]: "" }, ["gpu=a:NoSchedule"]);
});

test("one label change costs one write for each Node that it concerns, and no other", async () => {
  const names = Array.from({ length: 30 }, (_, index) => `n${index}`);
  await Promise.all(
    names.map(async (name, index) => {
      await lab.createMachine(name, linker({ "internal-ip": `10.2.0.${index + 1}` }));
      await createNode(lab, name, [`10.2.0.${index + 1}`]);
      await comesTo(name, { tier: "work" });
    }),
  );
  const selected = async (selector) => (await lab.admin.list(`${NODES}?labelSelector=${selector}`)).length;
  const concerned = await selected("tier,tier!=control");
  expect(concerned).toBeGreaterThanOrEqual(names.length);
  const writes = await writesDuring(async () => {
    await lab.configure({ nodeLabels: { worker: { site: "north" } } });
    await eventually(async () => expect(await selected("site")).toBe(concerned));
  });
  expect(writes).toEqual({ "PATCH nodes": concerned });
});
