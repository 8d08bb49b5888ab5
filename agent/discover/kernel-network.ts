/** The kernel's addresses and default routes, read without `ip`. */
import { existsSync, readFileSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { type Address, type Family, familyOf, parseAddress } from "../../src/net/address.ts";

export interface LinkAddress {
  readonly link: string;
  readonly address: Address;
  readonly cidr: string;
  /** Temporary, deprecated, or not through duplicate detection: not an address to be known by. */
  readonly isUnstable: boolean;
}

export interface DefaultRoute {
  readonly link: string;
  readonly family: Family;
  readonly metric: number;
  readonly gateway: Address;
}

const UNSTABLE_IPV6_FLAGS = 0x01 | 0x08 | 0x20 | 0x40;
const ROUTE_UP = 0x1;
const ROUTE_REJECT = 0x200;

/** In the kernel's order. An IPv4 address with a label, such as an egress IP, counts as on a link of that name. */
export function readAddresses(): LinkAddress[] {
  const unstable = rows("/proc/net/if_inet6").filter(([, , , , flags]) => hex(flags) & UNSTABLE_IPV6_FLAGS);
  const unstableAddresses = new Set(unstable.map(([address]) => ipv6(address)));
  return Object.entries(networkInterfaces()).flatMap(([link, entries = []]) =>
    entries.flatMap(({ address: text, cidr, scopeid }) => {
      // Every veth has a link-local address, and parsing hundreds of them would be most of the work.
      const address = scopeid ? undefined : parseAddress(text);
      return address && cidr ? [{ link, address, cidr, isUnstable: unstableAddresses.has(address) }] : [];
    }),
  );
}

export function readDefaultRoutes(): DefaultRoute[] {
  const isUsable = (flags: string | undefined) => (hex(flags) & (ROUTE_UP | ROUTE_REJECT)) === ROUTE_UP;
  const v4 = rows("/proc/net/route")
    .filter(
      ([, destination, , flags, , , , mask]) => destination === "00000000" && mask === destination && isUsable(flags),
    )
    .map(([link = "", , gateway, , , , metric]) => route(link, ipv4(gateway), Number(metric)));
  const v6 = rows("/proc/net/ipv6_route")
    .filter(([, length, , , , , , , flags]) => length === "00" && isUsable(flags))
    .map(([, , , , gateway, metric, , , , link = ""]) => route(link, ipv6(gateway), hex(metric)));
  return [...v4, ...v6].flat();
}

function route(link: string, gateway: Address | undefined, metric: number): DefaultRoute[] {
  return gateway === undefined ? [] : [{ link, family: familyOf(gateway), metric, gateway }];
}

/** The IPv6 tables are absent where IPv6 is switched off. */
function rows(path: string): string[][] {
  const lines = existsSync(path) ? readFileSync(path, "utf8").trim().split("\n") : [];
  return lines.map((line) => line.trim().split(/\s+/));
}

function hex(text = "0"): number {
  return Number.parseInt(text, 16);
}

/** The kernel prints these four bytes as one number in the machine's own byte order. */
function ipv4(word: string | undefined): Address | undefined {
  return parseAddress(new Uint8Array(Uint32Array.of(hex(word)).buffer).join("."));
}

function ipv6(digits = ""): Address | undefined {
  return parseAddress(digits.replace(/.{4}(?!$)/g, "$&:"));
}
