/** From a Machine's claim to the addresses in its status. */
import { CONDITIONS, findCondition } from "../api/conditions.ts";
import type { Machine, NodeAddress } from "../api/objects.ts";
import { pinOf } from "../api/pin.ts";
import type { Refusal } from "../api/reasons.ts";
import { canonical, type Claim, hasClaim, readClaim, readNameClaim } from "./claim.ts";
import { type Fleet, isHostMachine, isSame } from "./fleet.ts";
import { type Claimant, rivalMachine, validateClaim } from "./validate.ts";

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

export function promote(claimant: Claimant, fleet: Fleet): Promotion {
  const { machine, host } = claimant;
  const current = unchanged(machine);
  if (pinOf(host) !== undefined && !hasClaim(machine)) return current;

  const claim = claimOf(machine, current);
  if (!claim.ok) return { ...current, refusal: claim };
  const refusal = claim.addresses.length === 0 ? undefined : validateClaim(claim, claimant, fleet);
  if (refusal !== undefined) return { ...current, addresses: lastGood(claim, claimant, fleet), refusal };

  const promotedTypes = [...new Set(claim.addresses.map(({ type }) => type))];
  const foreign = current.addresses.filter(
    ({ type }) => !promotedTypes.includes(type) && !current.promotedTypes.includes(type),
  );
  return { addresses: [...claim.addresses, ...foreign], promotedTypes };
}

/** A Machine's name stands in for annotations only while nobody else has given it addresses. */
function claimOf(machine: Machine, { addresses, promotedTypes }: Promotion): Claim | Refusal {
  const isOurs = addresses.every(({ type }) => promotedTypes.includes(type));
  return (isOurs ? readNameClaim(machine) : undefined) ?? readClaim(machine);
}

/** A refused claim keeps the status, less what two Machines would otherwise share or wait on each other for. */
function lastGood(claim: Claim, claimant: Claimant, fleet: Fleet): NodeAddress[] {
  const { machine } = claimant;
  return (machine.status?.addresses ?? []).filter((entry) => {
    const value = canonical(entry);
    if (claim.addresses.some(({ address }) => address === value)) return !rivalMachine(value, claimant, fleet);
    // The host has moved on from this address and another has been given it, as when two exchange addresses.
    const isLeft = entry.type === "InternalIP" && claim.internalIPs.length > 0;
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
  const isWelcome = host !== undefined && !host.spec?.blocked && host.spec?.role !== "Bastion";
  const isClosed = (name: string) =>
    isHostMachine(machine, fleet)
      ? !(isMeantForStockApprover && isWelcome)
      : !isMeantForStockApprover && fleet.host(name) !== undefined;
  return addresses.filter((entry) => entry.type !== "InternalDNS" || !isClosed(canonical(entry)));
}
