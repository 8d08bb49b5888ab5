/** Reading a Machine's annotations as the addresses that it asks for. */
import { ANNOTATIONS } from "../api/names.ts";
import type { Machine, Node, NodeAddress } from "../api/objects.ts";
import { quote, type Refusal, refuse } from "../api/refusal.ts";
import { type Address, parseAddress } from "../net/address.ts";
import { type DnsName, parseDnsName } from "../net/dns-name.ts";

export interface Claim {
  readonly ok: true;
  /** Primary first. */
  readonly internalIPs: readonly Address[];
  readonly externalIPs: readonly Address[];
  readonly hostname: DnsName | undefined;
  /** The hostname and the FQDN, each once. */
  readonly names: readonly DnsName[];
  /** As the status would list them, in machine-node-linker's order. */
  readonly addresses: readonly NodeAddress[];
}

const MAX_CLAIMED_ADDRESSES = 8;

const INTERNAL_KEYS = [ANNOTATIONS.internalIP, ANNOTATIONS.hostname, ANNOTATIONS.internalDNS];

export function hasClaim(machine: Machine | undefined): boolean {
  return [...INTERNAL_KEYS, ANNOTATIONS.externalIP].some((key) => machine?.metadata.annotations?.[key] !== undefined);
}

/** With no annotations, the claim is empty. */
export function readClaim(machine: Machine): Claim | Refusal {
  const problems: string[] = [];
  function read<T>(key: string, expected: string, parse: (text: string) => T | undefined): T | undefined {
    const text = machine.metadata.annotations?.[key];
    const value = text === undefined ? undefined : parse(text);
    if (text !== undefined && value === undefined) problems.push(`${key} is ${quote(text)}, not ${expected}`);
    return value;
  }
  const list = `an IP address, or up to ${MAX_CLAIMED_ADDRESSES} with commas between`;
  const internalIPs = read(ANNOTATIONS.internalIP, list, parseAddresses) ?? [];
  const externalIPs = read(ANNOTATIONS.externalIP, list, parseAddresses) ?? [];
  const hostname = read(ANNOTATIONS.hostname, "a DNS name", parseDnsName);
  const fqdn = read(ANNOTATIONS.internalDNS, "a DNS name", parseDnsName);
  if (problems.length > 0) return refuse("InvalidClaim", problems.join("; "));

  const names = [...new Set([hostname, fqdn])].filter((name) => name !== undefined);
  const addresses = [
    ...typed("InternalIP", internalIPs),
    ...nameEntries(hostname, names),
    ...typed("ExternalIP", externalIPs),
  ];
  return { ok: true, internalIPs, externalIPs, hostname, names, addresses };
}

/** The claim in a Machine's name of the form `ip-10-0-0-5`. Any annotation but `external-ip` takes its place. */
export function readNameClaim(machine: Machine): Claim | Refusal | undefined {
  if (INTERNAL_KEYS.some((key) => machine.metadata.annotations?.[key] !== undefined)) return undefined;
  const [, label, octets = ""] = /^(ip-(\d+(?:-\d+){3}))(?:\.|$)/.exec(machine.metadata.name) ?? [];
  const address = parseAddress(octets.replaceAll("-", "."));
  const hostname = parseDnsName(machine.metadata.name);
  if (address === undefined || hostname === undefined) return undefined;
  const external = readClaim(machine);
  if (!external.ok) return external;
  const names = hostname === label ? [hostname, `${hostname}.ec2.internal` as DnsName] : [hostname];
  const addresses = [...nameEntries(hostname, names), ...typed("InternalIP", [address]), ...external.addresses];
  return { ok: true, internalIPs: [address], externalIPs: external.externalIPs, hostname, names, addresses };
}

/** An address or name from a status that others may have written, in the form in which claims are compared. */
export function canonical({ address }: NodeAddress): string {
  return parseAddress(address) ?? parseDnsName(address) ?? address;
}

function parseAddresses(text: string): Address[] | undefined {
  const addresses = text.split(",", MAX_CLAIMED_ADDRESSES + 1).map(parseAddress);
  if (addresses.length > MAX_CLAIMED_ADDRESSES) return undefined;
  return addresses.every((address) => address !== undefined) ? [...new Set(addresses)] : undefined;
}

function nameEntries(hostname: DnsName | undefined, names: readonly DnsName[]): NodeAddress[] {
  return [...typed("Hostname", hostname === undefined ? [] : [hostname]), ...typed("InternalDNS", names)];
}

function typed(type: string, values: readonly string[]): NodeAddress[] {
  return values.map((address) => ({ type, address }));
}

/** The IP addresses that a Node has and its Machine lacks. */
export function unvalidatedAddresses(node: Node | undefined, machine: Machine | undefined): Address[] {
  const validated = machine?.status?.addresses?.map(canonical) ?? [];
  const reported = node?.status?.addresses?.flatMap(({ address }) => parseAddress(address) ?? []) ?? [];
  return reported.filter((address) => !validated.includes(address));
}
