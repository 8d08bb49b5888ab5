/** The kernel's addresses and default routes, read without `ip`. */
import { existsSync, readFileSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { type Address, type Family, parseAddress } from "../../src/net/address.ts";

export interface LinkAddress {
  readonly link: string;
  readonly address: Address;
  /** An IPv6 privacy address, or a deprecated one. */
  readonly isTemporary: boolean;
  /** The cluster's network put it there for pods, and may move it to another node. */
  readonly isEgressIP: boolean;
}

export interface DefaultRoute {
  readonly link: string;
  readonly family: Family;
}

const TEMPORARY_OR_DEPRECATED = 0x01 | 0x20;

/** In the kernel's order. Node.js lists an IPv4 address under its label, such as `eth0:1`, if it has one. */
export function readAddresses(): LinkAddress[] {
  const flagged = rows("/proc/net/if_inet6").filter(
    ([, , , , flags = ""]) => parseInt(flags, 16) & TEMPORARY_OR_DEPRECATED,
  );
  const temporary = new Set(flagged.map(([digits = ""]) => parseAddress(digits.replace(/.{4}(?!$)/g, "$&:"))));
  return Object.entries(networkInterfaces()).flatMap(([label, entries = []]) =>
    entries.flatMap(({ address: text, scopeid }) => {
      // Every veth has a link-local address, and parsing hundreds of them would be most of the work.
      const address = scopeid ? undefined : parseAddress(text);
      if (address === undefined) return [];
      const link = label.replace(/:.*|(?<=.)ovn$/, "");
      // OVN-Kubernetes labels an egress IP with its link's name and "ovn", and OpenShift SDN with ":eip".
      const isEgressIP = /.ovn$|:eip$/.test(label);
      return [{ link, address, isTemporary: temporary.has(address), isEgressIP }];
    }),
  );
}

/** As kubelet reads them: in the kernel's order, by destination alone, and for IPv6 only with a gateway. */
export function readDefaultRoutes(): DefaultRoute[] {
  const isZero = (digits = "") => /^0+$/.test(digits);
  const v4 = rows("/proc/net/route").filter(([, destination]) => isZero(destination));
  const v6 = rows("/proc/net/ipv6_route").filter(
    ([destination, , , , gateway]) => isZero(destination) && !isZero(gateway),
  );
  return [
    ...v4.map(([link = ""]) => ({ link, family: "IPv4" as const })),
    ...v6.map((row) => ({ link: row.at(-1) ?? "", family: "IPv6" as const })),
  ];
}

/** The IPv6 tables are absent where IPv6 is switched off. */
function rows(path: string): string[][] {
  const lines = existsSync(path) ? readFileSync(path, "utf8").trim().split("\n") : [];
  return lines.map((line) => line.trim().split(/\s+/));
}
