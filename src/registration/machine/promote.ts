/** From a Machine's claim to the addresses in its status. */
import { CONDITIONS, findCondition } from "../../api/conditions.ts";
import type { Machine, NodeAddress } from "../../api/objects.ts";
import { type Refusal, refuse } from "../../api/refusal.ts";
import { canonical, type Claim, hasClaim, readClaim, readNameClaim } from "../../fleet/claim.ts";
import { type Fleet, isHostMachine, isSame, linkedNode } from "../../fleet/fleet.ts";
import { isBlocked } from "../../host/state.ts";
import { checkListed } from "./entitlement.ts";
import { type Claimant, holds, rivalMachine, validateClaim } from "./validate.ts";

export interface Promotion {
  readonly addresses: readonly NodeAddress[];
  /** The address types that are ours to remove. The others belong to whoever wrote them. */
  readonly promotedTypes: readonly string[];
  readonly refusal?: Refusal | undefined;
}

export function unchanged(machine: Machine): Promotion {
  const promotedTypes = findCondition(machine, CONDITIONS.addressesPromoted)?.message?.split(", ") ?? [];
  return { addresses: machine.status?.addresses ?? [], promotedTypes };
}

/** An address that is against a Host's list does not stay, whatever becomes of the claim. */
export function promote(claimant: Claimant, fleet: Fleet, now: Date): Promotion {
  const promotion = promoteClaim(claimant, fleet, now);
  const refusals = promotion.addresses.map((entry) =>
    promotion.promotedTypes.includes(entry.type) ? checkListed(entry, claimant.host, fleet) : undefined,
  );
  const addresses = promotion.addresses.filter((_, index) => refusals[index] === undefined);
  return { ...promotion, addresses, refusal: promotion.refusal ?? refusals.find(Boolean) };
}

function promoteClaim(claimant: Claimant, fleet: Fleet, now: Date): Promotion {
  const { machine, pin } = claimant;
  if (pin !== undefined && !hasClaim(machine)) return unchanged(machine);

  const { claim, current } = claimOf(machine);
  if (!claim.ok) return { ...current, refusal: claim };
  const { problem } = fleet.policy;
  if (problem !== undefined) {
    const isNew = claim.addresses.some(({ address }) => !holds(machine, address));
    return { ...current, refusal: isNew ? refuse("InvalidConfig", problem) : undefined };
  }
  const refusal = claim.addresses.length === 0 ? undefined : validateClaim(claim, claimant, fleet, now);
  if (refusal !== undefined) return { ...current, addresses: lastGood(claim, current, claimant, fleet), refusal };

  const promotedTypes = [...new Set(claim.addresses.map(({ type }) => type))];
  const foreign = current.addresses.filter(
    ({ type }) => !promotedTypes.includes(type) && !current.promotedTypes.includes(type),
  );
  return { addresses: [...claim.addresses, ...foreign], promotedTypes };
}

const NAME_CLAIM_TYPES = new Set(["Hostname", "InternalDNS", "InternalIP"]);

/** A Machine's name stands in for annotations only while it has no provider, and nobody else gave it addresses first. */
function claimOf(machine: Machine): { claim: Claim | Refusal; current: Promotion } {
  const current = unchanged(machine);
  const { addresses, promotedTypes } = current;
  const byName = readNameClaim(machine);
  if (byName === undefined) return { claim: readClaim(machine), current };

  const foreign = addresses.filter(({ type }) => !promotedTypes.includes(type));
  const isTaken =
    promotedTypes.length === 0 ? foreign.length > 0 : foreign.some(({ type }) => NAME_CLAIM_TYPES.has(type));
  if (!isTaken && machine.spec?.providerID === undefined) return { claim: byName, current };
  // A provider that comes later inherits what the name gave: the Node's serving certificates depend on it.
  const isInherited = byName.ok && [...byName.names, ...byName.internalIPs].every((value) => holds(machine, value));
  const stillOurs = promotedTypes.filter((type) => !isInherited || !NAME_CLAIM_TYPES.has(type));
  return { claim: readClaim(machine), current: { addresses, promotedTypes: stillOurs } };
}

/** A refused claim keeps the status, less what two Machines would otherwise share or wait on each other for. */
function lastGood(claim: Claim, current: Promotion, claimant: Claimant, fleet: Fleet): NodeAddress[] {
  const { machine, pin } = claimant;
  const ourTypes = [...current.promotedTypes, ...claim.addresses.map(({ type }) => type)];
  // Nobody else could be given these names, so letting go of them would help no one.
  const isBound = (name: string) => pin !== undefined || linkedNode(machine, fleet)?.metadata.name === name;
  return current.addresses.filter((entry) => {
    const value = canonical(entry);
    if (claim.addresses.some(({ address }) => address === value)) return !rivalMachine(value, claimant, fleet);
    // The Machine has moved on from this and another asks for it, as when two exchange addresses.
    const isLeft = ourTypes.includes(entry.type) && (entry.type.endsWith("IP") || !isBound(value));
    return !isLeft || fleet.machinesClaiming(value).every((other) => isSame(other, machine));
  });
}

/**
 * The stock approver gives a client certificate to whoever asks for a name that an unlinked Machine lists as
 * InternalDNS. So until there is a nodeRef, the names that Rollcall answers for are left out.
 */
export function withoutOpenNames(addresses: readonly NodeAddress[], claimant: Claimant, fleet: Fleet): NodeAddress[] {
  const { machine, host } = claimant;
  const isMeantForStockApprover = fleet.policy.certificates === "MachineApprover";
  const isWelcome = host !== undefined && !isBlocked(fleet.state(host.metadata.name)) && host.spec?.role !== "Bastion";
  const isClosed = (name: string) =>
    isHostMachine(machine, fleet)
      ? !(isMeantForStockApprover && isWelcome)
      : !isMeantForStockApprover && fleet.host(name) !== undefined;
  return addresses.filter((entry) => entry.type !== "InternalDNS" || !isClosed(canonical(entry)));
}
