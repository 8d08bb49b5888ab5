import { isIPv4, isIPv6 } from "node:net";
import ipaddr from "ipaddr.js";

/** An IP address as Go prints it, which is how approvers and nodelink compare addresses. */
export type Address = string & { readonly brand: "Address" };

export type Family = "IPv4" | "IPv6";

/** Refuses what Go refuses: zones, leading zeros, and the short and hexadecimal forms of IPv4. */
export function parseAddress(text: string): Address | undefined {
  const trimmed = text.trim();
  if (familyOf(trimmed) === "IPv4") return isIPv4(trimmed) ? (trimmed as Address) : undefined;
  if (!isIPv6(trimmed) || trimmed.includes("%")) return undefined;
  // ipaddr.js would take ::192.0.2.1 for the IPv4-mapped ::ffff:192.0.2.1, which Go does not. URL spells it in hex.
  return ipaddr.process(new URL(`http://[${trimmed}]`).hostname.slice(1, -1)).toString() as Address;
}

export function familyOf(address: string): Family {
  return address.includes(":") ? "IPv6" : "IPv4";
}

export function isUnspecified(address: Address): boolean {
  return address === "0.0.0.0" || address === "::";
}

const UNUSABLE_RANGES: Readonly<Record<string, string>> = {
  unspecified: "unspecified",
  loopback: "loopback",
  linkLocal: "link-local",
  multicast: "multicast",
  broadcast: "broadcast",
};

/** Names the range that keeps an address from ever being a node's, if there is one. */
export function unusableRange(address: Address): string | undefined {
  return UNUSABLE_RANGES[ipaddr.parse(address).range()];
}

/** The name under which DNS keeps the address's PTR record. */
export function reverseName(address: Address): string {
  const bytes = ipaddr.parse(address).toByteArray().toReversed();
  if (familyOf(address) === "IPv4") return `${bytes.join(".")}.in-addr.arpa`;
  return `${bytes.flatMap((byte) => [byte & 0xf, byte >> 4].map((nibble) => nibble.toString(16))).join(".")}.ip6.arpa`;
}
