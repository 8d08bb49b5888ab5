import { describe, expect, test } from "vitest";
import { retirementsOf } from "../../src/host/retirement.ts";
import { readInventory } from "../../src/inventory/inventory.ts";
import { hostChange } from "../../src/inventory/plan/change.ts";
import { planInventory, reachesNodes } from "../../src/inventory/plan/plan.ts";

const pinOf = (letter) => ({
  keyFingerprint: `SHA256:${letter.repeat(43)}`,
  admittedBy: "Serial",
  admittedAt: "2026-01-01T00:00:00Z",
});
const [OLD, NEW] = [pinOf("o"), pinOf("n")];
const EMPTY = { hosts: [], config: undefined, pools: [], retirements: [], history: [], machines: [], nodes: [] };
const read = (data) => readInventory(Buffer.from(JSON.stringify(data)), "hosts.json");
const hostOf = async (row, status?) => ({ ...(await read([row])).entries[0].host, status });
const plan = async (data, cluster) => planInventory(await read(data), { ...EMPTY, ...cluster });
const object = (kind, name, rest) => ({ apiVersion: "rollcall.internal/v1alpha1", kind, metadata: { name }, ...rest });

describe("a change to a running node", async () => {
  const row = { name: "w01", serial: "S1", role: "Worker", rack: "r1", labels: "a=1", taints: "t=1:NoSchedule" };
  const status = {
    ...OLD,
    nodeName: "w01.example.test",
    addresses: ["192.0.2.1"],
    identity: { serial: "S1", mac: "52:54:00:00:00:01" },
  };
  const owned = JSON.stringify({ labels: ["a"], taints: ["t:NoSchedule"] });
  const node = {
    metadata: {
      name: "w01.example.test",
      labels: { a: "1", theirs: "1", "node-role.kubernetes.io/worker": "" },
      annotations: { "rollcall.internal/owned": owned },
    },
    spec: { taints: [{ key: "t", value: "1", effect: "NoSchedule" }] },
  };
  const pool = (role, members?) => ({
    metadata: { name: "p" },
    spec: { roles: [{ name: "r", selector: {}, count: { active: 1 }, ...role }] },
    status: { members: members ?? [{ host: "w01", role: "r", state: "Active" }] },
  });
  async function hazards(change, cluster = {}) {
    const whole = { ...EMPTY, hosts: [await hostOf(row, status)], nodes: [node], ...cluster };
    const { hazards } = await plan([{ ...row, ...change }], whole);
    const blind = { ...whole, nodes: [] };
    if (hazards.length > 0) expect(reachesNodes(await plan([{ ...row, ...change }], blind), blind)).toBe(true);
    return [...new Set(hazards.map(({ kind }) => kind))];
  }

  test.each([
    [{ role: "Infra" }, ["role"]],
    [{ role: "" }, ["role"]],
    [{ role: "custom:RT" }, ["role"]],
    [{ role: "Bastion" }, ["role", "label", "taint"]],
    [{ labels: "a=1 node-role.kubernetes.io/gpu=" }, ["role"]],
    [{ labels: "a=2" }, ["label"]],
    [{ labels: "a=1 theirs=2" }, ["label"]],
    [{ taints: "t=2:NoSchedule" }, ["taint"]],
    [{ taints: "t=1:NoSchedule u:NoExecute" }, ["taint"]],
    [{ serial: "" }, ["identity"]],
    [{ addresses: "192.0.2.2" }, ["identity"]],
    [{ addresses: "192.0.2.1 192.0.2.2" }, []],
    [{ tpm: "a".repeat(64) }, ["identity"]],
    [{ mac: "52:54:00:00:00:02" }, ["identity"]],
    [{ secretHash: `sha256:${"1".repeat(64)}` }, ["identity"]],
    [{ mac: "52:54:00:00:00:01" }, []],
    [{ labels: "a=1 b=2 theirs=1", taints: "t=1:NoSchedule u:NoSchedule", rack: "r2" }, []],
  ])("%j is a hazard to its %j", async (change, kinds) => expect(await hazards(change)).toEqual(kinds));

  test("is none where nothing runs and nothing is pinned", async () => {
    expect(
      await hazards({ role: "Infra", serial: "S2", labels: "" }, { hosts: [await hostOf(row)], nodes: [] }),
    ).toEqual([]);
  });

  test("counts when its Host is new", async () => {
    expect(await hazards({}, { hosts: [] })).toEqual([]);
    expect(await hazards({ labels: "" }, { hosts: [] })).toEqual(["label"]);
    expect(await hazards({ role: "Infra" }, { hosts: [] })).toEqual(["role"]);
  });

  test("counts when a Host's own label moves it out of a pool, or into one that evicts", async () => {
    const spread = { pools: [pool({ spreadTopology: "PerRack" })] };
    const absent = { pools: [pool({ selector: { matchExpressions: [{ key: "x", operator: "DoesNotExist" }] } })] };
    const open = (taints) => ({ pools: [pool({ selector: { matchLabels: { x: "1" } }, taints }, [])] });
    expect(await hazards({ rack: "r2" }, spread)).toEqual(["pool"]);
    expect(await hazards({ hostLabels: "x=1" }, spread)).toEqual([]);
    expect(await hazards({ hostLabels: "x=1" }, absent)).toEqual(["pool"]);
    expect(await hazards({ hostLabels: "x=1" }, open([{ key: "k", effect: "NoExecute" }]))).toEqual(["pool"]);
    expect(await hazards({ hostLabels: "x=1" }, open([]))).toEqual([]);
  });

  test("counts when a backup retires its key", async () => {
    const [{ metadata, spec }] = retirementsOf("w01", { keyFingerprint: OLD.keyFingerprint });
    const { hazards } = await plan([object("Retirement", metadata.name, { spec })], {
      hosts: [await hostOf(row, status)],
    });
    expect(hazards).toMatchObject([{ host: "w01", kind: "identity" }]);
  });
});

describe("an identity", async () => {
  const [a, b] = [
    await hostOf({ name: "a", serial: "S1", mac: "52:54:00:00:00:01" }),
    await hostOf({ name: "b", serial: "S2" }),
  ];
  const problems = async (rows, hosts) => (await plan(rows, { hosts })).problems;

  test("that another Host lists, expects or has shown is refused", async () => {
    const replacement = { id: "r", expiresAt: OLD.admittedAt, by: "admin", serial: "S3" };
    const adopted = {
      metadata: { name: "d" },
      status: { ...OLD, tpm: "a".repeat(64), addresses: ["192.0.2.4"], identity: { serial: "S4" } },
    };
    const hosts = [a, { ...b, spec: { replacement } }, adopted];
    for (const cells of [
      { serial: "s1" },
      { mac: "5254.0000.0001" },
      { serial: "S3" },
      { addresses: "192.0.2.4" },
      { serial: "S4" },
      { tpm: "a".repeat(64) },
    ]) {
      expect(await problems([{ name: "c", ...cells }], hosts)).toEqual([
        expect.stringContaining("belongs to the Host"),
      ]);
    }
  });

  test("may be swapped, or taken over once it is retired", async () => {
    const swapped = [
      { name: "a", serial: "S2" },
      { name: "b", serial: "S1" },
    ];
    expect(await problems(swapped, [a, b])).toEqual([]);
    const retired = { hosts: [b], retirements: retirementsOf("b", { serial: "S2" }) };
    expect((await plan([{ name: "c", serial: "S2" }], retired)).problems).toEqual([]);
  });

  test("that went to a new name after a backup keeps only the old name from being restored", async () => {
    const backup = [object("Host", "old", { spec: { match: { serial: "S1" } }, status: OLD }), { name: "c" }];
    const { hosts, problems, warnings } = await plan(backup, { hosts: [a] });
    expect([hosts.map(({ host }) => host.metadata.name), problems]).toEqual([["c"], []]);
    expect(warnings).toContainEqual(expect.stringContaining("old is not restored"));
  });
});

describe("a backup's", async () => {
  const metadata = { name: "w01" };
  const approval = { keyFingerprint: OLD.keyFingerprint, keepNode: true, by: "admin" };
  const backup = { metadata, spec: { approval, blocked: true }, status: OLD };
  const replacement = { id: "r2", expiresAt: "2026-02-01T00:00:00Z", by: "admin" };

  test("decisions and pin come to a cluster that knows nothing of the host", async () => {
    const change = hostChange(backup, { host: undefined });
    expect(change).toMatchObject({ verb: "create", host: { metadata, spec: backup.spec }, pin: OLD, superseded: [] });
  });

  test("pin comes to a Host that has none, and no decision does", async () => {
    const change = hostChange(backup, { host: { metadata, spec: {} } });
    expect(change).toMatchObject({ verb: "keep", pin: OLD, superseded: ["blocked", "approval"] });
  });

  const copy = { "rollcall.internal/host": "w01", "rollcall.internal/pin": JSON.stringify({ hostUID: "x", pin: NEW }) };
  test.each([
    ["a newer pin", { host: { metadata, status: NEW } }],
    ["a replacement", { host: { metadata, spec: { replacement } } }],
    ["that key's retirement", { host: { metadata, spec: { retired: [{ keyFingerprint: OLD.keyFingerprint }] } } }],
    ["the Machine's copy", { host: undefined, machine: { metadata: { ...metadata, annotations: copy } } }],
  ])("pin gives way to %s", (_, records) => {
    expect(hostChange(backup, records)).toMatchObject({ pin: undefined, superseded: expect.arrayContaining(["pin"]) });
  });

  test("join secret never replaces a live one", async () => {
    const withSecret = (digit) => ({ metadata, spec: { match: { secretHash: `sha256:${digit.repeat(64)}` } } });
    expect(hostChange(withSecret("1"), { host: withSecret("2") })).toMatchObject({ superseded: ["secretHash"] });
    expect(hostChange(withSecret("1"), { host: { metadata } })).toMatchObject({
      verb: "update",
      host: withSecret("1"),
    });
  });

  test("retired key stays retired although the Host exists", async () => {
    const listed = object("Host", "w01", { spec: { retired: [{ keyFingerprint: OLD.keyFingerprint }] } });
    const { retirements } = await plan([listed], { hosts: [{ metadata }] });
    expect(retirements).toMatchObject([{ spec: { host: "w01", keyFingerprint: OLD.keyFingerprint } }]);
  });

  test("policy replaces only one that has just been installed", async () => {
    const policy = [object("RollcallConfig", "cluster", { spec: { admitBy: ["Key"] } })];
    const config = (generation) => ({ metadata: { name: "cluster", generation }, spec: { domains: ["example.test"] } });
    expect((await plan(policy, { config: config(1) })).config.config.spec).toEqual({
      admitBy: ["Key"],
      domains: ["example.test"],
    });
    for (const cluster of [{ config: config(2) }, { config: config(1), hosts: [{ metadata }] }]) {
      expect(await plan(policy, cluster)).toMatchObject({
        config: undefined,
        warnings: [expect.stringContaining("stays")],
      });
    }
  });
});
