/** Walks one host through every state and event, with the commands' writes and the controller's upkeep in memory. */
import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { copyAnnotations, newHost } from "../../src/host/copy.ts";
import { withPin } from "../../src/host/pin.ts";
import { cutOffOf, isBlocked, isSettled, knownPin, pinOf, underBlock } from "../../src/host/state.ts";
import { planApproval } from "../../src/host/transitions/approve.ts";
import { planBlock, planUnblock } from "../../src/host/transitions/block.ts";
import { planRemoval } from "../../src/host/transitions/remove.ts";
import { planReplacement } from "../../src/host/transitions/replace.ts";
import { annotationChanges, nodeToDelete, restoration } from "../../src/host/upkeep.ts";
import { admit } from "../../src/registration/admission/admit.ts";
import { REPOSITORY } from "../docs/markdown.ts";
import { ModelFleet } from "./model-fleet.ts";

const NOW = new Date("2030-01-01T00:00:00Z");
const LISTED = { match: { serial: "SER1" }, role: "Infra" };

class World extends ModelFleet {
  seen = new Set<string>();
  /** The keys that a command has retired, kept apart from the product's own account of them. */
  retired = new Set<string>();
  backups: any[] = [];
  key = 0;
  #ids = 0;

  get state() {
    return this.observe();
  }

  observe() {
    const state = this.fleet.state("w1");
    const open = underBlock(state);
    this.seen.add(state.state).add(open.state === "replacing" ? open.step : open.state);
    return state;
  }

  applicant(key = this.key): any {
    const keyFingerprint = `SHA256:${String(key).padStart(43, "A")}`;
    const requester = this.node("w1") ? "system:node:w1" : "bootstrapper";
    return {
      nodeName: "w1",
      keyFingerprint,
      requester,
      hardware: { serial: "SER1", macs: [] },
      hardwareDigests: ["d"],
    };
  }

  putHost(host) {
    this.caches.hosts.set("w1", { ...host, metadata: { uid: `host-${++this.#ids}`, ...host.metadata } });
  }

  command(transition, extra = {}) {
    const request = { by: "admin", now: NOW, force: true, id: `r${++this.#ids}`, admitBy: ["Serial"], ...extra };
    const plan = transition(this.fleet.records("w1"), { ...request, expiresAt: new Date("2031-01-01") });
    for (const step of plan.steps ?? []) this.retired.add(/^retire keyFingerprint (.*)/.exec(step)?.[1] ?? "");
    for (const write of plan.writes ?? []) {
      if (write.do === "decide") this.putHost({ ...write.host, spec: JSON.parse(JSON.stringify(write.spec)) });
      else if (write.do === "record") continue;
      else if (write.do === "retire") this.caches.retirements.set(write.retirement.metadata.name, write.retirement);
      else if (write.kind === "Machine") this.caches.machines.set(this.caches.machineKey("w1"), undefined);
      else this.caches[`${write.kind.toLowerCase()}s`].set(write.object.metadata.name, undefined);
    }
  }

  upkeep() {
    for (const each of this.caches.unrecorded.values()) this.caches.retirements.set(each.metadata.name, each);
    for (let host, write: any; (host = this.fleet.host("w1")) && (write = restoration(host, this.state));) {
      this.putHost({ ...host, ...write, spec: { ...host.spec, ...write.spec } });
    }
    const records = this.fleet.records("w1");
    if (records.host === undefined) return;
    const changes = Object.entries(annotationChanges(records.host, records));
    if (records.machine)
      this.setMachine("w1", { claim: Object.fromEntries(changes.map(([k, v]) => [k, v ?? undefined])) });
    if (nodeToDelete(records)) this.caches.nodes.set("w1", undefined);
  }

  ask(key) {
    if (!isSettled(this.state)) return;
    const [before, wasBlocked] = [knownPin(this.state), isBlocked(this.state)];
    const wasRekeying = this.state.state === "rekeying";
    const result = admit(this.applicant(key), this.fleet, { now: NOW, serialsSuspended: () => false });
    if (!result.ok) return;
    const { keyFingerprint } = result.pin;
    expect([wasBlocked, this.retired.has(keyFingerprint)]).toEqual([false, false]);
    if (before && !wasRekeying) expect(keyFingerprint).toBe(before.keyFingerprint);
    const host = this.fleet.host("w1") ?? newHost("w1", this.machine("w1"));
    this.putHost({ ...host, status: withPin(host.status, { ...result.pin, nodeName: "w1" }) });
    this.setMachine("w1", { claim: copyAnnotations(this.fleet.host("w1")!, pinOf(this.state)) });
    if (!this.node("w1")) this.addNode("w1", []);
  }
}

const approve = (keepNode) => (world) => {
  const applicant = world.applicant();
  const hasNode = world.node("w1") !== undefined;
  world.command(planApproval, { applicant, keyFingerprint: applicant.keyFingerprint, keepNode, hasNode });
};

const COMMANDS = {
  approve: approve(false),
  "approve --keep-node": approve(true),
  replace: (world) => world.command(planReplacement),
  remove: (world) => world.command(planRemoval),
  block: (world) => world.command(planBlock),
  "block --undo": (world) => world.command(planUnblock),
};

/** Nothing here is an operator's decision about the host, so none may cost it its pin or its Node. */
const SLIPS = {
  list: (world) => world.fleet.host("w1") ?? world.putHost({ metadata: { name: "w1" }, spec: LISTED }),
  "delete the Host": (world) => world.caches.hosts.set("w1", undefined),
  "back up": (world) => world.fleet.host("w1") && world.backups.push(world.fleet.host("w1")),
  "restore the Host": ({ backups: [old] }, world) => old && world.putHost({ ...old, metadata: { name: "w1" } }),
  "restore the latest copy in place": (world) => {
    const [old, live] = [world.backups.at(-1), world.fleet.host("w1")];
    if (old && live) world.putHost({ ...live, spec: old.spec });
  },
  "lose the key": (world) => world.key++,
  ask: (world) => world.ask(world.key),
  "ask with the first key": (world) => world.ask(0),
};

test("through any series of events, nothing retired is admitted and only a command takes a pin or a Node away", () => {
  const seen = new Set();
  const events = [...Object.keys(COMMANDS), ...Object.keys(SLIPS), "ask", "ask", "list"];
  const walk = fc.property(fc.array(fc.constantFrom(...events), { minLength: 25, maxLength: 40 }), (series) => {
    const world = new World();
    for (const event of series) {
      const [pin, node] = [knownPin(world.state)?.keyFingerprint, world.node("w1")];
      const cutOff = world.machine("w1") && cutOffOf(world.state);
      (COMMANDS[event] ?? SLIPS[event])(world, world);
      const slipped = world.observe();
      if (event in SLIPS && cutOff) expect(cutOffOf(slipped)).toBeDefined();
      world.upkeep();
      if (event in SLIPS && cutOff) expect(cutOffOf(world.state)).toBeDefined();
      const after = knownPin(world.state)?.keyFingerprint;
      if (event in SLIPS && pin !== undefined && !world.retired.has(pin))
        expect([after, world.node("w1")]).toEqual([pin, node]);
      if (world.state.state === "pinned") expect(world.retired).not.toContain(after);
    }
    for (const state of world.seen) seen.add(state);
  });
  fc.assert(walk, { seed: 11, numRuns: 400 });
  const states = ["blocked", "clearing", "listed", "orphaned", "pinned", "rekeying", "replacing", "restoring"];
  expect(seen).toEqual(new Set([...states, "unlisted", "waiting"]));
});

test("after 1,000 replacements of one name, the Host is still small and the first key is still refused", () => {
  const world = new World();
  SLIPS.list(world);
  for (; world.key < 1000; world.key++) {
    world.ask(world.key);
    COMMANDS.replace(world);
    world.upkeep();
  }
  expect(world.retired.size).toBeGreaterThanOrEqual(1000);
  expect(world.fleet.host("w1")!.spec!.retired).toHaveLength(1);
  const when = { now: NOW, serialsSuspended: () => false };
  expect(admit(world.applicant(0), world.fleet, when)).toMatchObject({ reason: "Blocked" });
  expect(admit(world.applicant(), world.fleet, when)).toMatchObject({ ok: true });
});

test("outside src/host, only the schemas and the inventory's file formats read the fields that decide a Host's state", () => {
  const fields = String.raw`spec\??\.(blocked|cutOff|approval|replacement|retired)|status\??\.(admitted|hardwareDigests|replacementID)`;
  const found = execFileSync("grep", ["-rlE", fields, "src", "agent"], { cwd: REPOSITORY, encoding: "utf8" });
  expect(found).toContain("src/host/state.ts");
  expect(found.split("\n").filter((file) => file && !/^src\/(api|host|inventory)\//.test(file))).toEqual([]);
});
