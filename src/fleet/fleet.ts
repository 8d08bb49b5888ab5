import type { TrackedCsr } from "../api/csr.ts";
import type { Host, Placement } from "../api/host.ts";
import type { MachineKind } from "../api/machine-kind.ts";
import { ANNOTATIONS } from "../api/names.ts";
import type { Machine, Node, ServiceAccount } from "../api/objects.ts";
import type { Metal3View } from "../host/metal3.ts";
import { hostForName } from "../host/names.ts";
import type { Retirements } from "../host/retirement.ts";
import { isProvedMaster } from "../host/role.ts";
import type { HostState, Target } from "../host/state.ts";
import type { Policy } from "./policy.ts";

/** All that a decision may look at. Every look-up is by key or by index, so none grows with the fleet. */
export interface Fleet extends Metal3View {
  readonly policy: Policy;
  readonly machineKind: MachineKind;
  readonly retirements: Retirements;

  host(name: string): Host | undefined;
  /** What `src/host` needs to know about the host of this name, which need not have a Host. */
  records(name: string): Target;
  state(name: string): HostState;
  /** The Host that has this key pinned. */
  hostWithKey(fingerprint: string): Host | undefined;
  /** The Hosts whose pinned key presented this serial. */
  hostsWithSerial(serial: string): readonly Host[];
  /** The Hosts that have this TPM pinned. A cloned virtual TPM makes them several. */
  hostsWithTpm(id: string): readonly Host[];
  /** The Hosts that may be waiting for a host that presents this serial, key or other proof. */
  hostsAwaiting(term: string): readonly Host[];
  hostOfNode(nodeName: string): Host | undefined;
  /** The Hosts that have this address in their spec. */
  hostsListing(address: string): readonly Host[];
  account(host: string): ServiceAccount | undefined;
  /** A pool may still hold a host whose Host is deleted. */
  placement(host: string): Placement | undefined;
  /** False if HostPools may exist that we are not allowed to see. */
  readonly knowsPools: boolean;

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
  /** The CSRs that have given this node a client certificate. */
  csrsIssuedFor(nodeName: string): readonly TrackedCsr[];

  /** Whether an operator has listed any Host. */
  readonly hasInventory: boolean;
  /** The Nodes that call themselves masters, and the Hosts whose role says that they are. */
  controlPlaneNodes(): readonly Node[];
  controlPlaneHosts(): readonly Host[];
  /** The node names that were retired or cut off at some time. */
  namesEverCutOff(): readonly string[];
  /** Whether the admission policy refuses every write by this node name. */
  isRevoked(nodeName: string): boolean;
  /** The names of all Hosts and Nodes, and those that Machines hold. Unlike the others, this walks the whole fleet. */
  knownNames(): readonly string[];
}

export function hostOfMachine({ metadata }: Machine, fleet: Fleet): Host | undefined {
  return metadata.namespace === fleet.machineKind.namespace ? fleet.host(metadata.name) : undefined;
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

/** The state of the host whose Machine this is. A Machine outside the hosts' namespace is no host's. */
export function stateOfMachine({ metadata }: Machine, fleet: Fleet): HostState {
  return metadata.namespace === fleet.machineKind.namespace ? fleet.state(metadata.name) : { state: "unlisted" };
}

export function provedMasters(fleet: Fleet): Node[] {
  return fleet.controlPlaneNodes().filter((node) => isProvedMaster(hostForName(node.metadata.name, fleet), node));
}
