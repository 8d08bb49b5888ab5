/**
 * Which hosts are Metal3's. The stock approver admits those whatever we decide, and the Machine API writes and deletes
 * their Nodes. So Rollcall adopts and shows them, keeps others off their names and addresses, and does no more.
 */
import type { Machine, Node } from "../api/objects.ts";
import { type Refusal, refuse } from "../api/refusal.ts";
import { type Directory, ownerOf } from "./names.ts";
import { isRetired, type Retirements } from "./retirement.ts";
import { type HostState, isBlocked, knownPin } from "./state.ts";

const METAL3_PROVIDER_PREFIX = "baremetalhost:///";

export interface Metal3View extends Directory {
  readonly retirements: Retirements;
  state(name: string): HostState;
  node(name: string): Node | undefined;
  /** The Machines of OpenShift's kind that list this address or name, or link a Node of it, where that kind is not ours. */
  foreignMachines(addressOrName: string): readonly Machine[];
}

/** The answer to whatever would act on this node, if it is Metal3's. */
export function checkMetal3(nodeName: string, view: Metal3View): Refusal | undefined {
  const [machine] = view.foreignMachines(nodeName);
  if (machine !== undefined) {
    const { namespace, name } = machine.metadata;
    const message = `Metal3 manages ${nodeName}, through Machine ${namespace}/${name}`;
    return { ...refuse("ManagedByMetal3", message), holder: name };
  }
  const node = view.node(nodeName);
  if (!node?.spec?.providerID?.startsWith(METAL3_PROVIDER_PREFIX) || !isBelieved(node, view)) return undefined;
  return refuse("ManagedByMetal3", `Metal3 manages ${nodeName}, as its Node's providerID shows`);
}

/**
 * A kubelet can give its own Node any providerID, and would escape its labels and its removal by that. So one counts only
 * if the Node came without us and had it when we first looked, and never against a block or a removal.
 */
function isBelieved({ metadata }: Node, view: Metal3View): boolean {
  const name = ownerOf(metadata.name, view);
  const state = view.state(name);
  if (isBlocked(state) || isRetired(`node:${metadata.name}`, view.retirements)) return false;
  const pin = knownPin(state);
  if (pin === undefined) return true;
  const cameFirst = pin.admittedBy === "Adoption" || (metadata.creationTimestamp ?? "") < pin.admittedAt;
  const { managedBy, conditions } = view.host(name)?.status ?? {};
  // An admission empties the conditions, and the next status fills them and `managedBy` together.
  return cameFirst && (managedBy !== undefined || conditions?.length === 0);
}

/** The Machine of Metal3's that keeps an address or a name from a host. `nodeName` is that host's, once it is pinned. */
export function metal3Holder(value: string, nodeName: string | undefined, view: Metal3View): Machine | undefined {
  const own = nodeName === undefined ? [] : view.foreignMachines(nodeName);
  return view.foreignMachines(value).find((machine) => !own.includes(machine));
}

/** The Nodes that Metal3's Machines link. They need no Host. */
export function metal3NodeNames(machines: readonly Machine[]): Set<string> {
  return new Set(machines.flatMap(({ status }) => status?.nodeRef?.name ?? []));
}
