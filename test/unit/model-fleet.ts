/** A fleet in memory, in which the controller's decisions are played out with no API server. */
import { expect } from "vitest";
import { OPENSHIFT_MACHINES } from "../../src/api/machine-kind.ts";
import { CachedFleet } from "../../src/fleet/live/cached-fleet.ts";
import { Caches } from "../../src/fleet/live/caches.ts";
import { copyAnnotations } from "../../src/host/copy.ts";
import { pinOf } from "../../src/host/state.ts";
import { mergePatch } from "../../src/kube/merge-patch.ts";
import { planMachine } from "../../src/registration/machine/machine-status.ts";
import { planNode } from "../../src/registration/node/node-plan.ts";
import { addressList, linker } from "../lab/cluster/annotated.ts";
import type { Json } from "../lab/cluster/client.ts";

const NOW = new Date("2030-01-01T00:00:00Z");

export class ModelFleet {
  readonly caches = new Caches(OPENSHIFT_MACHINES);
  readonly fleet = new CachedFleet(this.caches);
  #objects = 0;

  constructor(config: Json = {}) {
    this.configure(config);
  }

  configure(spec: Json): void {
    this.caches.config.set("cluster", { metadata: { name: "cluster" }, spec });
  }

  machine = (name: string): Json => this.fleet.machine(name);
  node = (name: string): Json => this.fleet.node(name);

  addresses(name: string): string[] {
    return (this.machine(name).status?.addresses ?? []).map(({ type, address }) => `${type} ${address}`);
  }

  /** Creates the Machine, or replaces the given parts of it. */
  setMachine(name: string, { claim, ...parts }: Json = {}): void {
    const { metadata, ...rest } = this.machine(name) ?? { metadata: this.#metadata(name, "openshift-machine-api") };
    const given = Object.entries({ ...metadata.annotations, ...linker(claim ?? {}) });
    const annotations = Object.fromEntries(given.filter(([, text]) => text !== undefined));
    this.caches.machines.set(this.caches.machineKey(name), {
      ...rest,
      ...parts,
      metadata: { ...metadata, annotations },
    });
  }

  /** With a `pin`, the host has been admitted. Its Machine is made and marked as the controller would. */
  setHost(name: string, spec: Json = {}, pin?: Json): void {
    const usual = {
      keyFingerprint: `SHA256:${name.padEnd(43, "A")}`,
      admittedBy: "Serial",
      admittedAt: "2020-01-01T00:00:00Z",
    };
    const metadata = this.fleet.host(name)?.metadata ?? this.#metadata(name);
    const host = { metadata, spec, status: pin ? { ...usual, ...pin } : {} };
    this.caches.hosts.set(name, host);
    this.setMachine(name, { claim: copyAnnotations(host, pinOf(this.fleet.state(name))) });
  }

  /** A new Node, in place of any that had the name. */
  addNode(name: string, ips: string[], { labels, ...spec }: Json = {}): void {
    const addresses: Json = addressList(...ips.map((ip) => `InternalIP ${ip}`));
    this.caches.nodes.set(name, { metadata: { ...this.#metadata(name), labels }, spec, status: { addresses } });
  }

  /** Gives whether there was anything to write. */
  reconcileMachine(name: string): boolean {
    const machine = this.machine(name);
    const status = machine && planMachine(machine, this.fleet, NOW).status;
    if (machine === undefined || mergePatch(machine.status, status) === undefined) return false;
    this.setMachine(name, { status: JSON.parse(JSON.stringify(status)) });
    return true;
  }

  /** Gives whether there was anything to write. */
  reconcileNode(name: string): boolean {
    const node = this.node(name);
    const plan = node && planNode(node, this.fleet);
    if (plan === undefined || mergePatch(plan.before, plan.after) === undefined) return false;
    const { metadata, spec } = plan.after;
    this.caches.nodes.set(name, {
      ...node,
      metadata: { ...node.metadata, ...metadata },
      spec: { ...node.spec, ...spec },
    });
    return true;
  }

  /** Reconciles every Machine until none changes, and fails if they never stop. */
  settle(afterEachWrite = () => {}): void {
    for (let round = 0, hasMoved = true; hasMoved; round++) {
      expect(round, "the Machines keep changing").toBeLessThan(10);
      hasMoved = false;
      for (const { metadata } of this.caches.machines.values()) {
        if (!this.reconcileMachine(metadata.name)) continue;
        hasMoved = true;
        afterEachWrite();
      }
    }
  }

  #metadata(name: string, namespace?: string): Json {
    const number = ++this.#objects;
    return {
      name,
      namespace,
      uid: `uid-${number}`,
      creationTimestamp: new Date(Date.UTC(2021, 0, number)).toISOString(),
    };
  }
}
