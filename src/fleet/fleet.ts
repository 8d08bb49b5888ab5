import type { TrackedCsr } from "../api/csr.ts";
import type { Host, Placement } from "../api/host.ts";
import { ANNOTATIONS, MACHINE_NAMESPACE } from "../api/names.ts";
import type { Machine, Node, ServiceAccount } from "../api/objects.ts";
import { firstLabel } from "../net/dns-name.ts";
import type { Policy } from "./policy.ts";

/** All that a decision may look at. Every look-up is by key or by index, so none grows with the fleet. */
export interface Fleet {
  readonly policy: Policy;

  host(name: string): Host | undefined;
  /** The Hosts that have pinned or retired this key. */
  hostsWithKey(fingerprint: string): readonly Host[];
  /** The Hosts whose pinned key presented this serial. */
  hostsWithSerial(serial: string): readonly Host[];
  hostOfNode(nodeName: string): Host | undefined;
  /** Whether `rollcall remove` ever took out a node of this name. */
  isNodeRemoved(nodeName: string): boolean;
  /** Whether it took out a host with this key, under whatever name. */
  isKeyRemoved(fingerprint: string): boolean;
  account(host: string): ServiceAccount | undefined;
  /** A pool may still hold a host whose Host is deleted. */
  placement(host: string): Placement | undefined;

  /** The Machine that has, or would have, a Host of this name. */
  machine(name: string): Machine | undefined;
  /** The Machines whose status has this address or name, or is just being given it. */
  machinesHolding(address: string): readonly Machine[];
  /** The Machines whose annotations ask for this address or name. */
  machinesClaiming(address: string): readonly Machine[];
  machinesLinkedTo(nodeName: string): readonly Machine[];
  machinesWithProviderID(providerID: string): readonly Machine[];

  node(name: string): Node | undefined;
  nodesWithAddress(address: string): readonly Node[];
  nodesWithProviderID(providerID: string): readonly Node[];
  /** The kubelet CSRs that this user has filed. */
  csrsBy(user: string): readonly TrackedCsr[];
}

/** A Host named `w07` accepts the node name `w07` or `w07.<domain>`. */
export function acceptsName(hostName: string, nodeName: string): boolean {
  return hostName === nodeName || hostName === firstLabel(nodeName);
}

/** The Host that a node name belongs to: the one that pinned it, else the exact name, else the first label. */
export function hostForName(nodeName: string, fleet: Fleet): Host | undefined {
  return fleet.hostOfNode(nodeName) ?? fleet.host(nodeName) ?? fleet.host(firstLabel(nodeName));
}

export function hostOfMachine({ metadata }: Machine, fleet: Fleet): Host | undefined {
  return metadata.namespace === MACHINE_NAMESPACE ? fleet.host(metadata.name) : undefined;
}

/** Whether the Machine is a Host's, or was before that Host was deleted. */
export function isHostMachine(machine: Machine, fleet: Fleet): boolean {
  return machine.metadata.annotations?.[ANNOTATIONS.host] !== undefined || hostOfMachine(machine, fleet) !== undefined;
}

export function isSame(a: Machine, b: Machine): boolean {
  return a.metadata.name === b.metadata.name && a.metadata.namespace === b.metadata.namespace;
}

/** The Node that the Machine's nodeRef names, if that very Node still exists. */
export function linkedNode(machine: Machine | undefined, fleet: Pick<Fleet, "node">): Node | undefined {
  const ref = machine?.status?.nodeRef;
  const node = fleet.node(ref?.name ?? "");
  return node?.metadata.uid === ref?.uid ? node : undefined;
}
