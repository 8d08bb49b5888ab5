import type { TrackedCsr } from "../../api/csr.ts";
import type { Host, Placement } from "../../api/host.ts";
import { CONFIG_NAME, HOSTS_NAMESPACE, MACHINE_NAMESPACE } from "../../api/names.ts";
import type { Machine, Node, ServiceAccount } from "../../api/objects.ts";
import { keyOf, Store } from "../../kube/store.ts";
import { placementOf } from "../../pools/schedule/placement.ts";
import type { Fleet } from "../fleet.ts";
import { type Policy, policyFrom } from "../policy.ts";
import { type Caches, heldBy } from "./caches.ts";

export function machineKey(host: string): string {
  return keyOf({ namespace: MACHINE_NAMESPACE, name: host });
}

/** The decisions' view of the caches. */
export class CachedFleet implements Fleet {
  /**
   * Each Machine as it will be once the status write that is under way has landed. Writes run side by side, and
   * without this two of them could each find the same address free.
   */
  readonly promised: Store<Machine, "holds"> = new Store({ holds: heldBy });
  readonly #caches: Caches;
  #policy: Policy | undefined;

  constructor(caches: Caches) {
    this.#caches = caches;
    caches.onPolicyChange(() => (this.#policy = undefined));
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

  hostsWithKey(fingerprint: string): Host[] {
    return this.#caches.hosts.find("key", fingerprint);
  }

  hostsWithSerial(serial: string): Host[] {
    return this.#caches.hosts.find("serial", serial);
  }

  hostOfNode(nodeName: string): Host | undefined {
    return this.#caches.hosts.find("node", nodeName)[0];
  }

  isNodeRemoved(nodeName: string): boolean {
    return this.#caches.removed.find("node", nodeName).length > 0;
  }

  isKeyRemoved(fingerprint: string): boolean {
    return this.#caches.removed.find("key", fingerprint).length > 0;
  }

  account(name: string): ServiceAccount | undefined {
    return this.#caches.accounts.get(keyOf({ namespace: HOSTS_NAMESPACE, name }));
  }

  placement(name: string): Placement | undefined {
    return placementOf(name, this.host(name), this.#caches.pools.values());
  }

  machine(name: string): Machine | undefined {
    return this.#caches.machines.get(machineKey(name));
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
}
