/** Which Node is a Machine's. */
import type { Host, Pin } from "../../api/host.ts";
import { addressesOfType, type Machine, type Node } from "../../api/objects.ts";
import { type Refusal, refuse } from "../../api/refusal.ts";
import { type Fleet, isHostMachine, isSame, linkedNode } from "../../fleet/fleet.ts";
import { acceptsName } from "../../host/names.ts";
import { checkStaleNode } from "../../host/stale-node.ts";
import { type Claimant, isNodeOfPin } from "./validate.ts";

/**
 * Keep the nodeRef when the Node is gone. Without one, cluster-machine-approver may give this name's certificate to
 * anyone who asks.
 */
export type Link = { readonly ok: true; readonly node: Node | undefined } | Refusal;

/** The claimant's Machine already has the addresses that were just promoted. */
export function findLink(claimant: Claimant, fleet: Fleet): Link {
  const { machine, host, pin } = claimant;
  return host !== undefined && pin !== undefined ? byPin(machine, host, pin, fleet) : byNodelinkRules(claimant, fleet);
}

/** A host's Node has its pinned name and one of its validated addresses. */
function byPin(machine: Machine, host: Host, pin: Pin, fleet: Fleet): Link {
  const [hostname] = addressesOfType(machine, "Hostname");
  const node = fleet.node(pin.nodeName ?? hostname ?? "");
  if (node === undefined || host.spec?.role === "Bastion") return { ok: true, node: undefined };
  const records = fleet.records(host.metadata.name);
  const stale = checkStaleNode(node, records);
  if (stale !== undefined) return stale;
  if (node === linkedNode(machine, fleet)) return { ok: true, node };

  const isVouchedFor = pin.nodeName !== undefined || fleet.policy.certificates === "MachineApprover";
  const nodeIPs = addressesOfType(node, "InternalIP");
  const sharesAddress = addressesOfType(machine, "InternalIP").some((address) => nodeIPs.includes(address));
  if (isVouchedFor && isNodeOfPin(node, pin, hostname) && sharesAddress) return { ok: true, node };
  // A kubelet reports its addresses a moment after it registers.
  return checkStaleNode(node, records, nodeIPs.length > 0 && hostname !== undefined) ?? { ok: true, node: undefined };
}

/** As the stock nodelink controller: by providerID, then by the Node's first InternalIP. */
function byNodelinkRules({ machine, host }: Claimant, fleet: Fleet): Link {
  const isFree = (node: Node) => {
    const { name } = node.metadata;
    if (fleet.hostOfNode(name) !== undefined) return false;
    return host === undefined || acceptsName(host.metadata.name, name);
  };
  const providerID = machine.spec?.providerID;
  const byProvider = providerID ? fleet.nodesWithProviderID(providerID) : [];
  const byAddress = addressesOfType(machine, "InternalIP")
    .flatMap((address) => fleet.nodesWithAddress(address))
    .filter((node) => machinesMatching(node, fleet, machine).includes(machine));
  const nodes = [...new Set(byProvider.length > 0 ? byProvider : byAddress)].filter(isFree);

  const current = linkedNode(machine, fleet);
  const [node] = nodes;
  if (node === undefined || (current !== undefined && nodes.includes(current))) return { ok: true, node: current };
  if (nodes.length > 1) return refuse("AmbiguousNode", `Nodes ${namesOf(nodes)} all match this Machine`);
  const machines = machinesMatching(node, fleet, machine);
  if (machines.length > 1) return refuse("AmbiguousNode", `Machines ${namesOf(machines)} all match ${namesOf(nodes)}`);
  return { ok: true, node };
}

/** `planned` stands in for the stored version of that Machine. */
function machinesMatching(node: Node, fleet: Fleet, planned?: Machine): Machine[] {
  const withPlanned = (machines: readonly Machine[]) =>
    planned === undefined ? [...machines] : [planned, ...machines.filter((other) => !isSame(other, planned))];
  const providerID = node.spec?.providerID;
  const byProvider = providerID ? withPlanned(fleet.machinesWithProviderID(providerID)) : [];
  const sameProvider = byProvider.filter(({ spec }) => spec?.providerID === providerID);
  if (sameProvider.length > 0) return sameProvider;
  const [primary = ""] = addressesOfType(node, "InternalIP");
  return withPlanned(fleet.machinesHolding(primary)).filter((machine) =>
    addressesOfType(machine, "InternalIP").includes(primary),
  );
}

/** A nodeRef is never cleared, so several may name one Node. A Host's Machine wins, then one that still matches. */
export function machineOfNode(node: Node, fleet: Fleet): Machine | undefined {
  const { name, uid } = node.metadata;
  const linked = fleet.machinesLinkedTo(name).filter(({ status }) => status?.nodeRef?.uid === uid);
  if (linked.length <= 1) return linked[0];
  const matching = machinesMatching(node, fleet);
  return (
    linked.find((machine) => isHostMachine(machine, fleet)) ?? linked.find((machine) => matching.includes(machine))
  );
}

function namesOf(objects: readonly (Node | Machine)[]): string {
  return objects
    .map(({ metadata }) => metadata.name)
    .toSorted((a, b) => a.localeCompare(b))
    .join(", ");
}
