/** Whether a Machine may have what it claims: by the policy, by its Host's name, and by who else holds it. */
import type { Host, Pin } from "../../api/host.ts";
import type { Machine, Node } from "../../api/objects.ts";
import { type Refusal, refuse } from "../../api/refusal.ts";
import { canonical, type Claim, hasClaim } from "../../fleet/claim.ts";
import { type Fleet, hostOfMachine, isSame, linkedNode, stateOfMachine } from "../../fleet/fleet.ts";
import { checkExternalIP, checkInternalIP, checkName } from "../../fleet/rules.ts";
import { listedAddresses } from "../../host/claims.ts";
import { metal3Holder } from "../../host/metal3.ts";
import { acceptsName } from "../../host/names.ts";
import { pinOf } from "../../host/state.ts";
import { familyOf } from "../../net/address.ts";
import { firstLabel } from "../../net/dns-name.ts";
import { checkEntitled, checkListed } from "./entitlement.ts";

/** A Machine that asks, with its Host and that Host's pin if it has them. */
export interface Claimant {
  readonly machine: Machine;
  readonly host: Host | undefined;
  readonly pin: Pin | undefined;
}

export function claimantOf(machine: Machine, fleet: Fleet): Claimant {
  return { machine, host: hostOfMachine(machine, fleet), pin: pinOf(stateOfMachine(machine, fleet)) };
}

interface Holder {
  readonly kind: "Host" | "Machine" | "Node";
  readonly name: string;
}

export function validateClaim(claim: Claim, claimant: Claimant, fleet: Fleet, now: Date): Refusal | undefined {
  const { policy } = fleet;
  const { host, pin, machine } = claimant;
  return (
    checkOwnName(claim, claimant) ??
    first(claim.internalIPs, (address) => checkInternalIP(address, policy)) ??
    first(claim.externalIPs, (address) => checkExternalIP(address, policy)) ??
    first(claim.names, (name) => checkName(name, policy)) ??
    first(claim.addresses, (entry) => checkListed(entry, host, fleet)) ??
    first([...claim.internalIPs, ...claim.externalIPs], (address) =>
      inUse(
        "AddressInUse",
        address,
        rivalMachine(address, claimant, fleet) ??
          foreignRival(address, claimant, fleet) ??
          rivalNode(address, claim, claimant, fleet),
      ),
    ) ??
    first(claim.names, (name) =>
      inUse(
        "NameInUse",
        name,
        rivalMachine(name, claimant, fleet) ??
          foreignRival(name, claimant, fleet) ??
          rivalForName(name, claim, claimant, fleet),
      ),
    ) ??
    (host && pin && checkEntitled(claim, { host, pin, machine }, fleet, now))
  );
}

function first<T>(values: readonly T[], check: (value: T) => Refusal | undefined): Refusal | undefined {
  return values.map(check).find((refusal) => refusal !== undefined);
}

function inUse(reason: "AddressInUse" | "NameInUse", value: string, holder: Holder | undefined): Refusal | undefined {
  return holder && { ...refuse(reason, `${value} belongs to ${holder.kind} ${holder.name}`), holder: holder.name };
}

/** Only an admitted host writes its own annotations. Other Machines' were written by an administrator. */
function checkOwnName({ hostname, names, internalIPs }: Claim, { host, pin }: Claimant): Refusal | undefined {
  if (host === undefined || pin === undefined) return undefined;
  if (hostname === undefined || internalIPs.length === 0) {
    return refuse("InvalidClaim", "a host must claim both a hostname and an internal-ip");
  }
  if (new Set(internalIPs.map(familyOf)).size < internalIPs.length) {
    return refuse("InvalidClaim", "a host may claim one address of each family");
  }
  const expected = pin.nodeName ?? host.metadata.name;
  const isOwn = pin.nodeName === undefined ? acceptsName(expected, hostname) : names.some((name) => name === expected);
  const wrong = isOwn ? names.find((name) => firstLabel(name) !== firstLabel(expected)) : hostname;
  return wrong && refuse("NameMismatch", `expected ${expected}, host says ${wrong}`);
}

export function holds(machine: Machine, value: string): boolean {
  return machine.status?.addresses?.some((entry) => canonical(entry) === value) ?? false;
}

/** Names the other Machine that has the better right to an address or a name. */
export function rivalMachine(value: string, { machine }: Claimant, fleet: Fleet): Holder | undefined {
  const others = fleet.machinesHolding(value).filter((other) => !isSame(other, machine));
  // Two can both hold it only if something else wrote their status, as machine-node-linker does.
  const rival = others.find((other) => !holds(machine, value) || seniority(other) < seniority(machine));
  return rival && { kind: "Machine", name: rival.metadata.name };
}

/** Sorts linked Machines first, then older ones. */
function seniority({ metadata, status }: Machine): string {
  return [status?.nodeRef ? 0 : 1, metadata.creationTimestamp, metadata.namespace, metadata.name].join(" ");
}

/** It keeps a new claim out, and takes nothing from a Machine that has the value already. */
function foreignRival(value: string, { machine, pin }: Claimant, fleet: Fleet): Holder | undefined {
  const rival = holds(machine, value) ? undefined : metal3Holder(value, pin?.nodeName, fleet);
  return rival && { kind: "Machine", name: `${rival.metadata.namespace}/${rival.metadata.name}` };
}

function rivalNode(address: string, claim: Claim, claimant: Claimant, fleet: Fleet): Holder | undefined {
  // A kubelet writes its own Node's addresses, so a Node cannot take one from a Machine that has it, or a Host that lists it.
  if (holds(claimant.machine, address) || listedAddresses(claimant.host).some((listed) => listed === address))
    return undefined;
  const rival = fleet.nodesWithAddress(address).find((node) => {
    const machines = fleet.machinesLinkedTo(node.metadata.name);
    // A Node lags behind its host. Where its Machine has a claim, that says what the host holds.
    return !machines.some(hasClaim) && !mayBeOwn(node, claim, claimant, fleet);
  });
  return rival && { kind: "Node", name: rival.metadata.name };
}

function rivalForName(name: string, claim: Claim, claimant: Claimant, fleet: Fleet): Holder | undefined {
  const { machine, host } = claimant;
  if (linkedNode(machine, fleet)?.metadata.name === name) return undefined;
  const owner = fleet.hostOfNode(name) ?? fleet.host(name);
  if (owner !== undefined && owner.metadata.name !== host?.metadata.name)
    return { kind: "Host", name: owner.metadata.name };
  const node = fleet.node(name);
  return node === undefined || mayBeOwn(node, claim, claimant, fleet) ? undefined : { kind: "Node", name };
}

function mayBeOwn(node: Node, claim: Claim, { machine, pin }: Claimant, fleet: Fleet): boolean {
  const { name } = node.metadata;
  if (pin !== undefined) return isNodeOfPin(node, pin, claim.hostname);
  // A nodeRef is never cleared, so it may be to an earlier Node of this name.
  const isAnothers = fleet.machinesLinkedTo(name).some((other) => !isSame(other, machine) && linkedNode(other, fleet));
  return fleet.hostOfNode(name) === undefined && !isAnothers;
}

/** Until a node name is pinned, only a Node that appeared after the host's admission can be the host's. */
export function isNodeOfPin({ metadata }: Node, pin: Pin, hostname: string | undefined): boolean {
  if (pin.nodeName !== undefined) return metadata.name === pin.nodeName;
  return metadata.name === hostname && (metadata.creationTimestamp ?? "") >= pin.admittedAt;
}
