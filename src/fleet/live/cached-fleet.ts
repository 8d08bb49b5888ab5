import type { TrackedCsr } from "../../api/csr.ts";
import type { Host, Placement } from "../../api/host.ts";
import type { MachineKind } from "../../api/machine-kind.ts";
import { CONFIG_NAME, HOSTS_NAMESPACE, POLICIES } from "../../api/names.ts";
import { addressesOfType, type Machine, type Node, type ServiceAccount } from "../../api/objects.ts";
import { readRevocations } from "../../api/revocation.ts";
import { cutOffNodeNames } from "../../host/cut-off.ts";
import { checkMetal3 } from "../../host/metal3.ts";
import { nodeNamesOf, ownNode } from "../../host/names.ts";
import { ANY_NODE, type Retirements } from "../../host/retirement.ts";
import { type HostState, pinOf, stateOf, type Target } from "../../host/state.ts";
import { replacedNodeName } from "../../host/stored.ts";
import { keyOf, Store } from "../../kube/store.ts";
import { placementOf } from "../../pools/schedule/placement.ts";
import type { Fleet } from "../fleet.ts";
import { type Policy, policyFrom } from "../policy.ts";
import { type Caches, heldBy } from "./caches.ts";

/** The decisions' view of the caches. */
export class CachedFleet implements Fleet {
  /**
   * Each Machine as it will be once the status write that is under way has landed. Writes run side by side, and
   * without this two of them could each find the same address free.
   */
  readonly promised: Store<Machine, "holds"> = new Store({ holds: heldBy });
  readonly retirements: Retirements;
  readonly #caches: Caches;
  #policy: Policy | undefined;
  #revoked: ReadonlySet<string> | undefined;

  constructor(caches: Caches) {
    this.#caches = caches;
    const { retirements, unrecorded } = caches;
    this.retirements = {
      find: (term) => [...retirements.find("term", term), ...unrecorded.find("term", term)],
      isRecorded: (name) => retirements.get(name) !== undefined,
    };
    caches.onPolicyChange(() => (this.#policy = undefined));
    caches.revocations.onChange(() => (this.#revoked = undefined));
  }

  get policy(): Policy {
    const { config, infrastructure, network } = this.#caches;
    return (this.#policy ??= policyFrom(
      config.get(CONFIG_NAME),
      infrastructure.get("cluster"),
      network.get("cluster"),
    ));
  }

  host(name: string): Host | undefined {
    return this.#caches.hosts.get(name);
  }

  get machineKind(): MachineKind {
    return this.#caches.machineKind;
  }

  get knowsPools(): boolean {
    return !this.#caches.pools.refused;
  }

  records(name: string): Target {
    const [host, machine] = [this.host(name), this.machine(name)];
    const own = ownNode(name, nodeNamesOf(host, machine), this);
    const metal3 = checkMetal3(own.nodeName ?? name, this);
    return { name, host, machine, ...own, metal3, retirements: this.retirements };
  }

  state(name: string): HostState {
    const host = this.host(name);
    const node = this.node(replacedNodeName(host) ?? "");
    return stateOf({ host, machine: this.machine(name), node, retirements: this.retirements });
  }

  hostWithKey(fingerprint: string): Host | undefined {
    return this.#pinned("key", fingerprint)[0];
  }

  hostsWithSerial(serial: string): Host[] {
    return this.#pinned("serial", serial);
  }

  hostsWithTpm(id: string): Host[] {
    return this.#pinned("tpm", id);
  }

  hostsAwaiting(term: string): Host[] {
    return this.#caches.hosts.find("awaits", term);
  }

  hostOfNode(nodeName: string): Host | undefined {
    return this.#pinned("node", nodeName)[0];
  }

  hostsListing(address: string): Host[] {
    return this.#caches.hosts.find("address", address);
  }

  #pinned(index: "key" | "serial" | "tpm" | "node", term: string): Host[] {
    return this.#caches.hosts.find(index, term).filter(({ metadata }) => pinOf(this.state(metadata.name)));
  }

  account(name: string): ServiceAccount | undefined {
    return this.#caches.accounts.get(keyOf({ namespace: HOSTS_NAMESPACE, name }));
  }

  placement(name: string): Placement | undefined {
    return placementOf(name, this.host(name), this.#caches.pools.values());
  }

  machine(name: string): Machine | undefined {
    return this.#caches.machines.get(this.#caches.machineKey(name));
  }

  machinesHolding(address: string): Machine[] {
    const { machines } = this.#caches;
    const promised = this.promised
      .find("holds", address)
      .flatMap(({ metadata }) => machines.get(keyOf(metadata)) ?? []);
    return [...new Set([...machines.find("holds", address), ...promised])];
  }

  machinesClaiming(address: string): Machine[] {
    return this.#caches.machines.find("claims", address);
  }

  machinesLinkedTo(nodeName: string): Machine[] {
    return this.#caches.machines.find("node", nodeName);
  }

  machinesWithProviderID(providerID: string): Machine[] {
    return this.#caches.machines.find("providerID", providerID);
  }

  foreignMachines(addressOrName: string): Machine[] {
    return this.#caches.foreign.find("lists", addressOrName);
  }

  node(name: string): Node | undefined {
    return this.#caches.nodes.get(name);
  }

  nodesWithAddress(address: string): Node[] {
    return this.#caches.nodes.find("address", address);
  }

  nodesWithProviderID(providerID: string): Node[] {
    return this.#caches.nodes.find("providerID", providerID);
  }

  csrsBy(user: string): TrackedCsr[] {
    return this.#caches.csrs.find("user", user);
  }

  csrsIssuedFor(nodeName: string): TrackedCsr[] {
    return this.#caches.csrs.find("node", nodeName);
  }

  get hasInventory(): boolean {
    return this.#caches.listed.size > 0;
  }

  controlPlaneNodes(): Node[] {
    return this.#caches.nodes.find("kind", "master");
  }

  controlPlaneHosts(): Host[] {
    return this.#caches.hosts.find("kind", "master");
  }

  namesEverCutOff(): string[] {
    const { hosts, machines } = this.#caches;
    const names = [
      ...this.retirements.find(ANY_NODE).flatMap(({ spec }) => spec.nodeName ?? []),
      ...hosts.find("kind", "cut off").flatMap((host) => cutOffNodeNames(host, undefined)),
      ...machines.find("kind", "cut off").flatMap((machine) => cutOffNodeNames(undefined, machine)),
    ];
    return [...new Set(names)];
  }

  isRevoked(nodeName: string): boolean {
    this.#revoked ??= new Set(readRevocations(this.#caches.revocations.get(POLICIES.revoked)).revoked);
    return this.#revoked.has(nodeName);
  }

  knownNames(): string[] {
    const { hosts, machines, nodes, foreign } = this.#caches;
    const held = [...machines.values(), ...foreign.values()].flatMap((machine) => addressesOfType(machine, "Hostname"));
    return [...hosts.keys(), ...nodes.keys(), ...held];
  }
}
