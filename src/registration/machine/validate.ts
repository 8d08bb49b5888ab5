/** Whether a Machine may have what it claims: by the policy, by its Host's name, and by who else holds it. */
import type { Host, Pin } from "../../api/host.ts";
import type { Machine, Node } from "../../api/objects.ts";
import { type Refusal, refuse } from "../../api/reasons.ts";
import { canonical, type Claim, hasClaim } from "../../fleet/claim.ts";
import { acceptsName, type Fleet, isSame, linkedNode } from "../../fleet/fleet.ts";
import { checkExternalIP, checkInternalIP, checkName } from "../../fleet/rules.ts";
import { pinOf } from "../../host/pin.ts";
import { familyOf } from "../../net/address.ts";
import { firstLabel } from "../../net/dns-name.ts";

/** A Machine that asks, with its Host if it has one. */
export interface Claimant {
  readonly machine: Machine;
  readonly host: Host | undefined;
}

export function validateClaim(claim: Claim, claimant: Claimant, fleet: Fleet): Refusal | undefined {
  const { policy } = fleet;
  if (policy.problem !== undefined) return refuse("InvalidConfig", policy.problem);
  return (
    checkOwnName(claim, claimant.host) ??
    first(claim.internalIPs, (address) => checkInternalIP(address, policy)) ??
    first(claim.externalIPs, (address) => checkExternalIP(address, policy)) ??
    first(claim.names, (name) => checkName(name, policy)) ??
    first([...claim.internalIPs, ...claim.externalIPs], (address) =>
      inUse(
        "AddressInUse",
        address,
        rivalMachine(address, claimant, fleet) ?? rivalNode(address, claim, claimant, fleet),
      ),
    ) ??
    first(claim.names, (name) =>
      inUse("NameInUse", name, rivalMachine(name, claimant, fleet) ?? rivalForName(name, claim, claimant, fleet)),
    )
  );
}

function first<T>(values: readonly T[], check: (value: T) => Refusal | undefined): Refusal | undefined {
  return values.map(check).find((refusal) => refusal !== undefined);
}

function inUse(reason: "AddressInUse" | "NameInUse", value: string, holder: string | undefined): Refusal | undefined {
  return holder === undefined ? undefined : refuse(reason, `${value} belongs to ${holder}`);
}

/** Only an admitted host writes its own annotations. Other Machines' were written by an administrator. */
function checkOwnName({ hostname, names, internalIPs }: Claim, host: Host | undefined): Refusal | undefined {
  const pin = pinOf(host);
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
export function rivalMachine(value: string, { machine }: Claimant, fleet: Fleet): string | undefined {
  const others = fleet.machinesHolding(value).filter((other) => !isSame(other, machine));
  // Two can both hold it only if something else wrote their status, as machine-node-linker does.
  const rival = others.find((other) => !holds(machine, value) || seniority(other) < seniority(machine));
  return rival && `Machine ${rival.metadata.name}`;
}

/** Sorts linked Machines first, then older ones. */
function seniority({ metadata, status }: Machine): string {
  return [status?.nodeRef ? 0 : 1, metadata.creationTimestamp, metadata.namespace, metadata.name].join(" ");
}

function rivalNode(address: string, claim: Claim, claimant: Claimant, fleet: Fleet): string | undefined {
  // A kubelet writes its own Node's addresses, so a Node cannot take one from a Machine that has it.
  if (holds(claimant.machine, address)) return undefined;
  const rival = fleet.nodesWithAddress(address).find((node) => {
    const machines = fleet.machinesLinkedTo(node.metadata.name);
    // A Node lags behind its host. Where its Machine has a claim, that says what the host holds.
    return !machines.some(hasClaim) && !mayBeOwn(node, claim, claimant, fleet);
  });
  return rival && `Node ${rival.metadata.name}`;
}

function rivalForName(name: string, claim: Claim, claimant: Claimant, fleet: Fleet): string | undefined {
  const { machine, host } = claimant;
  if (linkedNode(machine, fleet)?.metadata.name === name) return undefined;
  const owner = fleet.hostOfNode(name) ?? fleet.host(name);
  if (owner !== undefined && owner.metadata.name !== host?.metadata.name) return `Host ${owner.metadata.name}`;
  const node = fleet.node(name);
  return node === undefined || mayBeOwn(node, claim, claimant, fleet) ? undefined : `Node ${name}`;
}

function mayBeOwn(node: Node, claim: Claim, { machine, host }: Claimant, fleet: Fleet): boolean {
  const { name } = node.metadata;
  const pin = pinOf(host);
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
