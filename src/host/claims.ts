/**
 * What a host has claimed before: its domain, and its new addresses of the last day. The record is part of the pin,
 * so it outlasts the controller and the Host, no host can write it, and a replacement starts without one.
 */
import type { ClaimRecord } from "../api/claims.ts";
import type { Host, Pin } from "../api/host.ts";
import { addressesOfType, type Machine, timestamp } from "../api/objects.ts";
import { type Refusal, refuse } from "../api/refusal.ts";
import { type Address, parseAddress } from "../net/address.ts";
import { domainOf } from "../net/dns-name.ts";

export const MAX_NEW_ADDRESSES_A_DAY = 5;
const DAY_MS = 24 * 60 * 60_000;

/** What a host has, or asks for. */
export interface Holdings {
  readonly internalIPs: readonly string[];
  readonly names: readonly string[];
}

export interface Holder {
  readonly host: Host;
  readonly pin: Pin;
  readonly machine: Machine;
}

export function listedAddresses(host: Host | undefined): Address[] {
  return [...new Set(host?.spec?.addresses?.flatMap((text) => parseAddress(text) ?? []))];
}

/** Whether the Host lists addresses, and this is not among them. */
export function isUnlisted(address: string, host: Host | undefined): boolean {
  return !!host?.spec?.addresses?.length && !listedAddresses(host).includes(address as Address);
}

export function holdingsOf(machine: Pick<Machine, "status">): Holdings {
  const ofType = (type: string) => addressesOfType({ metadata: { name: "" }, status: machine.status }, type);
  return { internalIPs: ofType("InternalIP"), names: [...new Set([...ofType("Hostname"), ...ofType("InternalDNS")])] };
}

/** A Host's status still has the addresses while its deleted Machine is made again. */
export function heldAddresses({ host, machine }: Holder): string[] {
  return [...new Set([...holdingsOf(machine).internalIPs, ...(host.status?.addresses ?? [])])];
}

export function isFirstClaim(holder: Holder): boolean {
  return holder.pin.claims === undefined && heldAddresses(holder).length === 0;
}

/** Until a host changes its claim, its Machine says all that the record would, so a join needs no write for it. */
export function needsRecord(wanted: Holdings, holder: Holder): boolean {
  const held = holdingsOf(holder.machine);
  if (isFirstClaim(holder)) return false;
  if (wanted.internalIPs.join() !== held.internalIPs.join()) return true;
  const gainsName = wanted.names.some((name) => !held.names.includes(name));
  return held.names.some((name) => !wanted.names.includes(name)) || (gainsName && holder.pin.claims !== undefined);
}

function recordOf(holder: Holder): ClaimRecord {
  const { host, pin, machine } = holder;
  const recorded = pin.claims ?? {
    domain: firstDomain(holdingsOf(machine).names),
    recent: heldAddresses(holder).map((address) => ({ address, at: pin.admittedAt })),
  };
  const { at = "", domain } = host.spec?.claimApproval ?? {};
  // An approval that comes back with an older copy of the Host, or was for the host before this one, does nothing.
  if (!(Date.parse(at) > Date.parse(recorded.approvedAt ?? pin.admittedAt))) return recorded;
  return { ...recorded, ...(domain === undefined ? { recent: [] } : { domain }), approvedAt: at };
}

/** The record for a Host's status. A domain is written down even if nothing changes, in case the Machine is lost. */
export function recordToShow(holder: Holder): ClaimRecord | undefined {
  const record = holder.pin.claims ?? recordOf(holder);
  return record === holder.pin.claims || record.domain !== undefined ? record : undefined;
}

/** The record once the host has been given `wanted`. */
export function recordAfter(wanted: Holdings, holder: Holder, now: Date): ClaimRecord {
  const record = recordOf(holder);
  const recent = record.recent.filter(({ at }) => now.getTime() - Date.parse(at) < DAY_MS);
  const known = [...heldAddresses(holder), ...listedAddresses(holder.host), ...recent.map(({ address }) => address)];
  const added = wanted.internalIPs.filter((address) => !known.includes(address));
  return {
    ...record,
    domain: otherDomain(wanted, holder) ?? record.domain ?? firstDomain(wanted.names),
    recent: [...recent, ...added.map((address) => ({ address, at: timestamp(now) }))],
  };
}

/** The domain of a name that the host does not have yet, if it is not the pinned one. */
export function otherDomain({ names }: Holdings, holder: Holder): string | undefined {
  const pinned = recordOf(holder).domain ?? firstDomain(names);
  const own = [holder.pin.nodeName, ...holdingsOf(holder.machine).names];
  return firstDomain(names.filter((name) => !own.includes(name) && domainOf(name) !== pinned));
}

export function checkDomain(wanted: Holdings, holder: Holder): Refusal | undefined {
  const other = otherDomain(wanted, holder);
  const pinned = recordOf(holder).domain ?? firstDomain(wanted.names);
  return other === undefined ? undefined : refuse("DomainChanged", `its domain is ${pinned}, host says ${other}`);
}

export function checkPace(wanted: Holdings, holder: Holder, now: Date): Refusal | undefined {
  const before = recordOf(holder).recent;
  const { recent } = recordAfter(wanted, holder, now);
  const added = recent.filter((entry) => !before.includes(entry)).map(({ address }) => address);
  if (added.length === 0 || recent.length <= MAX_NEW_ADDRESSES_A_DAY) return undefined;
  const message = `${added.join(" and ")} would make more than ${MAX_NEW_ADDRESSES_A_DAY} new addresses in a day`;
  return refuse("TooManyAddresses", message);
}

function firstDomain(names: readonly string[]): string | undefined {
  return names.map(domainOf).find((domain) => domain !== undefined);
}
