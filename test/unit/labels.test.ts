import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { ROLES } from "../../src/api/role.ts";
import { designNode, labelRefusal } from "../../src/registration/node/labels.ts";
import { OWNED, taintsOf } from "../lab/cluster/annotated.ts";
import type { Json } from "../lab/cluster/client.ts";
import { ModelFleet } from "./model-fleet.ts";

const [WORKER, MASTER, CONTROL_PLANE] = ["worker", "master", "control-plane"].map(
  (role) => `node-role.kubernetes.io/${role}`,
) as [string, string, string];
const NOT_BALANCED = "node.kubernetes.io/exclude-from-external-load-balancers";
const TIERS = { controlPlane: { tier: "control" }, worker: { tier: "work" } };

function design({ host, admittedBy, labels, owned, spec, pool, tiers }: Json) {
  const annotations = owned && { [OWNED]: JSON.stringify({ labels: owned }) };
  return designNode({
    node: { metadata: { name: "w01", labels, annotations } },
    machine: { metadata: { name: "w01" }, spec },
    host: host && { metadata: { name: "w01" }, spec: host, status: { admittedBy } },
    pool: pool && { kind: "pool", name: "pool edge", labels: pool },
    policy: { nodeLabels: { controlPlane: {}, worker: {}, ...tiers } },
  });
}

const labelsFor = (inputs) => Object.fromEntries([...design(inputs).labels].map(([key, { value }]) => [key, value]));

const named = (name) => expect.objectContaining({ name });

test("each source overrides those below it, and is named", () => {
  const all = (value, ...keys) => Object.fromEntries(keys.map((key) => [key, value]));
  const { labels } = design({
    tiers: { worker: all("config", "a", "b", WORKER, "c", "d") },
    pool: all("pool", "b", WORKER, "c", "d"),
    host: { role: "Worker", nodeLabels: all("host", "c", "d") },
    spec: { metadata: { labels: { d: "spec" } } },
  });
  expect(Object.fromEntries(labels)).toEqual({
    a: { value: "config", source: named("RollcallConfig's nodeLabels.worker") },
    b: { value: "pool", source: named("pool edge") },
    [WORKER]: { value: "", source: named("role Worker") },
    c: { value: "host", source: named("the Host") },
    d: { value: "spec", source: named("the Machine's spec") },
  });
  expect(labelsFor({ host: { role: "Worker", nodeLabels: { [WORKER]: "yes" } } })).toEqual({ [WORKER]: "yes" });
});

test.each([
  ["Worker", { tier: "work", [WORKER]: "" }],
  ["Infra", { tier: "work", "node-role.kubernetes.io/infra": "" }],
  ["APIServer", { tier: "work", "node-role.kubernetes.io/api-server": "" }],
  ["ControlPlane", { tier: "control", [CONTROL_PLANE]: "", [NOT_BALANCED]: "" }],
  [undefined, { tier: "work" }],
])("role %s gives %j", (role, labels) => {
  expect(labelsFor({ host: { role }, tiers: TIERS })).toEqual(labels);
});

test("a Bastion gets nothing from any source", () => {
  const host = { role: "Bastion", nodeLabels: { a: "" }, taints: [{ key: "a", effect: "NoSchedule" }] };
  const { labels, taints } = design({ host, tiers: TIERS, pool: { b: "" }, spec: { metadata: { labels: { c: "" } } } });
  expect([...labels, ...taints]).toEqual([]);
});

test("an unknown role is an error", () => {
  expect(() => design({ host: { role: "Master" } })).toThrow('Host w01 has the role "Master": expected one of Worker,');
});

test.each([
  ["the Node is a worker too", { labels: { [WORKER]: "" } }, false],
  ["the Host makes it a worker too", { host: { role: "ControlPlane", nodeLabels: { [WORKER]: "" } } }, false],
  ["its worker label is ours, and leaving", { labels: { [WORKER]: "" }, owned: [WORKER] }, true],
  ["the Host asks for it", { host: { role: "ControlPlane", nodeLabels: { [WORKER]: "", [NOT_BALANCED]: "" } } }, true],
])("a ControlPlane's exclusion from load balancers, when %s", (_, inputs, isExcluded) => {
  expect(NOT_BALANCED in labelsFor({ host: { role: "ControlPlane" }, ...inputs })).toBe(isExcluded);
});

test.each([
  ["a master with no Host", { labels: { [MASTER]: "" } }, "control"],
  ["an adopted master", { labels: { [CONTROL_PLANE]: "" }, host: {}, admittedBy: "Adoption" }, "control"],
  ["a master by its Machine's spec", { spec: { metadata: { labels: { [MASTER]: "" } } } }, "control"],
  ["a new host that calls itself a master", { labels: { [MASTER]: "" }, host: {}, admittedBy: "Serial" }, undefined],
  ["a Worker that calls itself a master", { labels: { [MASTER]: "" }, host: { role: "Worker" } }, "work"],
  ["a node whose ControlPlane role is gone", { labels: { [CONTROL_PLANE]: "" }, owned: [CONTROL_PLANE] }, "work"],
])("the tier of %s", (_, inputs, tier) => {
  expect(labelsFor({ ...inputs, tiers: TIERS }).tier).toBe(tier);
});

test("only the Machine's spec makes a conflict, and only with another value", () => {
  const inputs = { tiers: TIERS, host: { nodeLabels: { tier: "host", rack: "r7" } } };
  expect(labelRefusal(design({ ...inputs, spec: { metadata: { labels: { rack: "r7" } } } }))).toBeUndefined();
  expect(labelRefusal(design({ ...inputs, spec: { metadata: { labels: { rack: "r8" } } } }))).toMatchObject({
    reason: "LabelConflict",
    message: `rack is "r8" from the Machine's spec, not "r7" from the Host`,
  });
});

test("an invalid entry is reported in printable text, and leaves the Node the value that it has", () => {
  const inputs = { labels: { rack: "r7" }, host: { nodeLabels: { rack: "r 8", "\u001B[2J": "", good: "yes" } } };
  expect(labelsFor(inputs)).toEqual({ rack: "r7", good: "yes" });
  expect(labelRefusal(design(inputs))).toMatchObject({
    reason: "InvalidLabel",
    message: 'label "rack": "r 8" from the Host is not valid; label "?[2J": "" from the Host is not valid',
  });
});

test("a role label that the Node came with outlasts a source that changed its value", () => {
  const model = new ModelFleet({ nodeLabels: { controlPlane: { [MASTER]: "true" }, worker: { tier: "work" } } });
  model.addNode("m01", ["10.0.0.1"], { labels: { [MASTER]: "" } });
  model.setMachine("m01", { claim: { "internal-ip": "10.0.0.1" } });
  model.settle();
  expect([model.reconcileNode("m01"), model.reconcileNode("m01")]).toEqual([true, false]);
  model.configure({});
  model.reconcileNode("m01");
  expect(model.node("m01").metadata.labels).toEqual({ [MASTER]: "true" });
});

describe("through any series of changes to the sources", () => {
  const keys = fc.constantFrom("a", "b", "constructor", "bad key", WORKER, MASTER, CONTROL_PLANE, NOT_BALANCED);
  const labels = fc.dictionary(keys, fc.constantFrom("", "x", "y", "bad value"), { maxKeys: 3, noNullPrototype: true });
  const taint = fc.record({
    key: fc.constantFrom("a", "b", "theirs"),
    value: fc.constantFrom("", "x", "bad value"),
    effect: fc.constant("NoSchedule"),
  });
  const taints = fc.uniqueArray(taint, { selector: ({ key }) => key });
  const sources = fc.record({
    tiers: fc.record({ controlPlane: labels, worker: labels }),
    host: fc.record({ role: fc.constantFrom(undefined, undefined, ...ROLES), nodeLabels: labels, taints }),
    spec: fc.record({ metadata: fc.record({ labels, annotations: labels }), taints }),
  });
  const NONE = { tiers: {}, host: {}, spec: {} };

  /** Calls back after each change has been written to a Node that came with labels and a taint of its own. */
  function afterEachChange(check: (model: ModelFleet, given: Json, theirs: Json) => void): void {
    const theirLabels = fc.constantFrom({ team: "db" }, { team: "db", [WORKER]: "" }, { team: "db", [MASTER]: "" });
    const admission = fc.constantFrom("Adoption", "Serial");
    const property = fc.property(
      fc.array(sources, { maxLength: 5 }),
      theirLabels,
      admission,
      (series, theirs, admittedBy) => {
        const model = new ModelFleet();
        const pin = { nodeName: "w01", admittedBy };
        model.addNode("w01", ["10.0.0.1"], {
          labels: theirs,
          taints: [{ key: "theirs", value: "own", effect: "NoSchedule" }],
        });
        model.setHost("w01", {}, pin);
        model.setMachine("w01", { claim: { "internal-ip": "10.0.0.1", hostname: "w01" } });
        model.settle();
        expect(model.reconcileNode("w01")).toBe(true);
        const unnamed = Object.entries(theirs).filter(([key]) => !JSON.stringify(series).includes(key));
        const untouched = Object.fromEntries(unnamed);
        for (const given of [...series, NONE]) {
          model.configure({ nodeLabels: given.tiers });
          model.setHost("w01", given.host, pin);
          model.setMachine("w01", { spec: given.spec });
          model.reconcileNode("w01");
          check(model, given, untouched);
        }
      },
    );
    fc.assert(property, { seed: 5, numRuns: 400 });
  }

  test("one write is enough", () => {
    afterEachChange((model) => expect(model.reconcileNode("w01")).toBe(false));
  });

  test("nothing invalid is written, and nobody else's key is touched", () => {
    afterEachChange((model, _, untouched) => {
      const node = model.node("w01");
      expect(JSON.stringify([node.metadata.labels, Object.keys(node.metadata.annotations), node.spec])).not.toContain(
        "bad ",
      );
      expect(node.metadata.labels).toMatchObject(untouched);
      expect(taintsOf(node)).toContain("theirs=own:NoSchedule");
    });
  });

  test("every valid label of the Machine's spec is on the Node", () => {
    afterEachChange((model, { host, spec }) => {
      const given = host.role === "Bastion" ? [] : Object.entries(spec.metadata?.labels ?? {});
      const valid = given.filter((entry) => !entry.join().includes("bad "));
      expect(Object.entries(model.node("w01").metadata.labels)).toEqual(expect.arrayContaining(valid));
    });
  });

  test("with no source left, nothing of ours is left", () => {
    afterEachChange((model, given) => {
      if (given !== NONE) return;
      const node = model.node("w01");
      expect(["team", WORKER, MASTER]).toEqual(expect.arrayContaining(Object.keys(node.metadata.labels)));
      expect(Object.keys(node.metadata.annotations)).toEqual(["machine.openshift.io/machine"]);
      expect(taintsOf(node)).toEqual(["theirs=own:NoSchedule"]);
    });
  });
});
