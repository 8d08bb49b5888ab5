/** What holds for validation, promotion and linking, in whatever order things happen. */
import fc from "fast-check";
import { expect, test } from "vitest";
import { findCondition } from "../../src/api/conditions.ts";
import { describeChanges } from "../../src/controller/telemetry/changes.ts";
import { heldBy } from "../../src/fleet/live/caches.ts";
import { addressList } from "../lab/cluster/annotated.ts";
import { ModelFleet } from "./model-fleet.ts";

const RUNS = { seed: 5, numRuns: 400 };
const EXTERNAL_IP = "rollcall.internal/external-ip";
const CONFIG = { machineNetworks: ["10.0.0.0/24", "fd00::/64"], externalIPNetworks: ["203.0.113.0/24"] };

// So few values that nearly every history has collisions.
const HOSTS = ["a", "b"];
const MACHINES = [...HOSTS, "c", "d", "ip-10-0-0-1"];
const IPS = ["10.0.0.1", "10.0.0.2", "10.0.0.3"];
const optional = (...values: string[]) => fc.option(fc.constantFrom(...values), { nil: undefined, freq: 4 });
const machine = fc.constantFrom(...MACHINES);
const nodeName = fc.constantFrom("a", "b", "c", "d");
const claim = fc.record({
  "internal-ip": optional(...IPS, ...IPS, "10.0.0.2,fd00::2", "FD00:0::2", "10.9.9.9", "x"),
  hostname: optional("a", "b", "c", "D."),
  "internal-dns": optional("a.test", "b.test", "c"),
  [EXTERNAL_IP]: fc.constantFrom(undefined, undefined, undefined, "203.0.113.1", "203.0.113.2"),
});

/** Each change prints as a call, so that a counterexample reads as a story. */
function change<T extends unknown[]>(
  label: string,
  args: fc.Arbitrary<T>,
  apply: (model: ModelFleet, ...args: T) => unknown,
) {
  return args.map((given) => ({
    apply: (model: ModelFleet) => apply(model, ...given),
    toString: () => `${label}${JSON.stringify(given)}`,
  }));
}

const history = fc.array(
  fc.oneof(
    {
      weight: 3,
      arbitrary: change("annotate", fc.tuple(machine, claim), (model, name, given) =>
        model.setMachine(name, { claim: given }),
      ),
    },
    { weight: 5, arbitrary: change("reconcile", fc.tuple(machine), (model, name) => model.reconcileMachine(name)) },
    change("check in", fc.tuple(fc.constantFrom(...HOSTS), fc.constantFrom(...IPS)), (model, name, ip) =>
      model.setMachine(name, { claim: { "internal-ip": ip, hostname: name, "internal-dns": `${name}.test` } }),
    ),
    change("add Node", fc.tuple(nodeName, fc.constantFrom(...IPS)), (model, name, ip) => model.addNode(name, [ip])),
    change("delete Node", fc.tuple(nodeName), (model, name) => model.caches.nodes.set(name, undefined)),
    change("delete Machine", fc.tuple(fc.constantFrom("c", "d")), (model, name) =>
      model.caches.machines.set(model.caches.machineKey(name), undefined),
    ),
    change("admit b", fc.tuple(optional("b")), (model, pinned) => model.setHost("b", {}, { nodeName: pinned })),
    change("delete Host", fc.constant<[]>([]), (model) => model.caches.hosts.set("b", undefined)),
  ),
  { maxLength: 40, size: "max" },
);

/** Checks after every step of every history, and after each write that is still to come at its end. */
function always(check: (model: ModelFleet) => void, atEnd?: (model: ModelFleet) => void): void {
  const property = fc.property(history, (changes) => {
    const model = new ModelFleet(CONFIG);
    model.setHost("a", {}, { nodeName: "a" });
    model.setHost("b");
    for (const { apply } of changes) {
      apply(model);
      check(model);
    }
    model.settle(() => check(model));
    atEnd?.(model);
  });
  fc.assert(property, RUNS);
}

const atRest = (check: (model: ModelFleet) => void) => always(() => {}, check);

test("no address or name is ever on two Machines", () => {
  always(({ caches }) => {
    const held = [...caches.machines.values()].flatMap(heldBy);
    expect(new Set(held).size).toBe(held.length);
  });
});

test("a Host's Machine never has an InternalDNS without a nodeRef", () => {
  always((model) => {
    const unlinked = HOSTS.filter((name) => !model.machine(name).status?.nodeRef);
    expect(unlinked.flatMap((name) => model.addresses(name)).join()).not.toContain("InternalDNS");
  });
});

test("only canonical values that the policy allows reach a status, and an admitted host has only its own names", () => {
  always((model) => {
    expect(
      [...model.caches.machines.values()].map(({ status }) => JSON.stringify(status?.addresses)).join(),
    ).not.toMatch(/10\.9\.9\.9|FD00|"x"|"D\."/);
    expect(model.addresses("a").filter((entry) => !/^\w+IP |^\w+ a(\.test)?$/.test(entry))).toEqual([]);
  });
});

test("a pinned Node is linked to its Host's Machine or to none", () => {
  always(({ fleet }) =>
    expect(fleet.machinesLinkedTo("a").filter(({ metadata }) => metadata.name !== "a")).toEqual([]),
  );
});

test("at rest, a Machine with no Host has what it claims or says why not", () => {
  atRest((model) => {
    for (const name of ["c", "d"].filter((each) => model.machine(each))) {
      const ip = model.machine(name).metadata.annotations["machine-node-linker.github.com/internal-ip"];
      const isRefused = findCondition(model.machine(name), "AddressesValid") !== undefined;
      const wanted = ip?.replace("FD00:0", "fd00").split(",") ?? [];
      const held = model.addresses(name).filter((entry) => entry.startsWith("InternalIP"));
      expect(isRefused || held.join() === wanted.map((each) => `InternalIP ${each}`).join()).toBe(true);
    }
  });
});

test("at rest, observing finds no Machine to change", () => {
  atRest(({ caches }) =>
    expect(describeChanges(caches).filter((line) => /^Machine .* would change/.test(line))).toEqual([]),
  );
});

test("a plan that was written is the next plan too", () => {
  always((model) => {
    for (const name of MACHINES) {
      const before = model.machine(name);
      if (!model.reconcileMachine(name)) continue;
      // A claim is judged by the Node that the Machine had, so a move to another may take a second write.
      const nodeRef = before.status?.nodeRef;
      if (nodeRef && nodeRef.name !== model.machine(name).status.nodeRef.name) continue;
      expect(model.reconcileMachine(name), `${name} from ${JSON.stringify(before.status)}`).toBe(false);
    }
  });
});

test("any exchange of addresses and names among Machines converges", () => {
  const numbers = [1, 2, 3, 4, 5];
  const shuffled = fc.shuffledSubarray(numbers, { minLength: numbers.length });
  const property = fc.property(shuffled, shuffled, shuffled, shuffled, (order, ips, names, externals) => {
    const model = new ModelFleet(CONFIG);
    const give = (n, ip, name, external) =>
      model.setMachine(`m${n}`, {
        claim: { "internal-ip": `10.0.0.${ip}`, hostname: `n${name}`, [EXTERNAL_IP]: `203.0.113.${external}` },
      });
    for (const n of numbers) give(n, n, n, n);
    model.settle();
    for (const n of order) {
      give(n, ips[n - 1], names[n - 1], externals[n - 1]);
      model.reconcileMachine(`m${n}`);
    }
    model.settle();
    expect(numbers.map((n) => model.addresses(`m${n}`))).toEqual(
      numbers.map((_, i) => [
        `InternalIP 10.0.0.${ips[i]}`,
        `Hostname n${names[i]}`,
        `InternalDNS n${names[i]}`,
        `ExternalIP 203.0.113.${externals[i]}`,
      ]),
    );
  });
  fc.assert(property, { ...RUNS, numRuns: 100 });
});

test("admitted hosts exchange addresses and keep their Nodes, which lag behind", () => {
  const names = ["a", "b", "c"];
  const property = fc.property(fc.shuffledSubarray(IPS, { minLength: IPS.length }), (ips) => {
    const model = new ModelFleet(CONFIG);
    for (const [i, name] of names.entries()) {
      model.setHost(name, {}, { nodeName: name });
      model.setMachine(name, { claim: { "internal-ip": IPS[i], hostname: name } });
      model.addNode(name, [IPS[i]!]);
    }
    model.settle();
    for (const [i, name] of names.entries()) model.setMachine(name, { claim: { "internal-ip": ips[i] } });
    model.settle();
    expect(names.map((name) => [model.addresses(name)[0], model.machine(name).status.nodeRef.name])).toEqual(
      names.map((name, i) => [`InternalIP ${ips[i]}`, name]),
    );
  });
  fc.assert(property, { ...RUNS, numRuns: 30 });
});

test("an address that several Machines were left with stays with one: the linked one, or else the oldest", () => {
  const names = ["m1", "m2", "m3", "m4"];
  const property = fc.property(
    fc.shuffledSubarray(names, { minLength: 2 }),
    fc.boolean(),
    (oldestFirst, isLastLinked) => {
      const model = new ModelFleet(CONFIG);
      model.addNode("n", ["10.0.0.1"]);
      const keeper = oldestFirst.at(isLastLinked ? -1 : 0);
      for (const name of oldestFirst) {
        const nodeRef = isLastLinked && name === keeper ? { name: "n", uid: model.node("n").metadata.uid } : undefined;
        const status = { addresses: addressList("InternalIP 10.0.0.1"), ...(nodeRef && { nodeRef }) };
        model.setMachine(name, { claim: { "internal-ip": "10.0.0.1" }, status });
      }
      model.settle();
      expect(oldestFirst.filter((name) => model.addresses(name).length > 0)).toEqual([keeper]);
      expect(oldestFirst.filter((name) => model.machine(name).status.nodeRef)).toEqual([keeper]);
    },
  );
  fc.assert(property, { ...RUNS, numRuns: 50 });
});

test("a nodeRef to an earlier Node of the same name neither holds that name nor counts as Running", () => {
  const model = new ModelFleet(CONFIG);
  model.setMachine("old", { claim: { "internal-ip": "10.0.0.1", "manage-phase": "true" } });
  model.addNode("n", ["10.0.0.1"]);
  model.settle();
  model.addNode("n", ["10.0.0.2"]);
  model.setMachine("new", { claim: { "internal-ip": "10.0.0.2", hostname: "n" } });
  model.settle();
  expect(model.machine("old").status.phase).toBe("Failed");
  expect(model.machine("new").status.nodeRef.uid).toBe(model.node("n").metadata.uid);
});
