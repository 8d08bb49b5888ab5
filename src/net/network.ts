import ipaddr from "ipaddr.js";
import { type Address, type Family, familyOf, parseAddress } from "./address.ts";

export interface Network {
  /** Canonical CIDR notation, with the host bits cleared. */
  readonly cidr: string;
  readonly family: Family;
  readonly base: ipaddr.IPv4 | ipaddr.IPv6;
  readonly prefixLength: number;
}

/** Takes CIDR notation, or a bare address as a network of one. */
export function parseNetwork(text: string): Network | undefined {
  const [, addressText = "", lengthText] = /^([^/]+)(?:\/(\d{1,3}))?$/.exec(text.trim()) ?? [];
  const address = parseAddress(addressText);
  if (address === undefined) return undefined;
  const family = familyOf(address);
  const bits = family === "IPv4" ? 32 : 128;
  const prefixLength = lengthText === undefined ? bits : Number(lengthText);
  if (prefixLength > bits) return undefined;
  const base = ipaddr[family].networkAddressFromCIDR(`${address}/${prefixLength}`);
  return { cidr: `${base.toString()}/${prefixLength}`, family, base, prefixLength };
}

/** Finds the first of the networks that holds the address. */
export function findNetwork(networks: readonly Network[], address: Address): Network | undefined {
  if (networks.length === 0) return undefined;
  const parsed = ipaddr.parse(address);
  const family = familyOf(address);
  return networks.find((network) => network.family === family && parsed.match(network.base, network.prefixLength));
}

export function isInNetwork(address: Address, cidr: string): boolean {
  const network = parseNetwork(cidr);
  return network !== undefined && findNetwork([network], address) !== undefined;
}

export function overlaps(a: Network, b: Network): boolean {
  return a.family === b.family && a.base.match(b.base, Math.min(a.prefixLength, b.prefixLength));
}
