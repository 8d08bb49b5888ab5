/** The host's identity and links, straight from sysfs: this is on the way to kubelet, and must need no program. */
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { MAX_MACS } from "../../src/api/enrolment.ts";
import type { Hardware } from "../../src/api/hardware.ts";
import type { Address } from "../../src/net/address.ts";
import { parseMac } from "../../src/net/mac.ts";
import type { Disk } from "../host/disk.ts";
import { discoverBoard } from "./board.ts";
import type { LinkAddress } from "./kernel-network.ts";

const LINKS = "/sys/class/net";
const PERMANENT_ADDRESS = "0";

export function discoverHardware(disk: Disk): Hardware {
  return { ...discoverBoard(disk), macs: permanentMacs() };
}

export function discoverMtu(address: Address, onLinks: readonly LinkAddress[]): string | undefined {
  const link = onLinks.find((entry) => entry.address === address)?.link;
  return link === undefined ? undefined : attribute(link, "mtu");
}

/** Bonds, bridges and virtual functions make their addresses up, and a bond overwrites its members'. */
function permanentMacs(): string[] {
  const links = existsSync(LINKS) ? readdirSync(LINKS) : [];
  const physical = links.filter(
    (link) => existsSync(`${LINKS}/${link}/device`) && !existsSync(`${LINKS}/${link}/device/physfn`),
  );
  const macs = physical.flatMap((link) => {
    const own = attribute(link, "addr_assign_type") === PERMANENT_ADDRESS ? attribute(link, "address") : undefined;
    return parseMac(attribute(link, "bonding_slave/perm_hwaddr") ?? own ?? "") ?? [];
  });
  return [...new Set(macs)].toSorted((a, b) => (a < b ? -1 : 1)).slice(0, MAX_MACS);
}

/** A link can vanish between any two reads. */
function attribute(link: string, name: string): string | undefined {
  try {
    return readFileSync(`${LINKS}/${link}/${name}`, "utf8").trim();
  } catch {
    return undefined;
  }
}
