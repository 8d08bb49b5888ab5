/** The addresses that kubelet will use. Its own settings decide; only without them does the agent choose. */
import { type Address, type Family, familyOf, isUnspecified, parseAddress, unusableRange } from "../src/net/address.ts";
import { findNetwork, parseNetwork } from "../src/net/network.ts";
import type { Disk } from "./disk.ts";
import { type DefaultRoute, type LinkAddress, readAddresses, readDefaultRoutes } from "./kernel-network.ts";
import type { KubeletFlags } from "./kubelet-unit.ts";

export interface NodeAddresses {
  /** Primary first. Empty while the host has no usable address. */
  readonly addresses: readonly Address[];
  /** False while a family that the cluster uses has no address yet. */
  readonly isComplete: boolean;
}

const NODE_IP_FOLDER = "/run/nodeip-configuration";
/** OVN puts its masquerade address on the bridge that has the default route. */
const OVN_MASQUERADE = [parseNetwork("fd69::/112")].filter((network) => network !== undefined);

/** `clusterFamilies` is the cluster's hint, and counts only where kubelet's unit says nothing. */
export function discoverAddresses(disk: Disk, flags: KubeletFlags, clusterFamilies: readonly Family[]): NodeAddresses {
  const setting = (name: string) => flags.environment.get(name) ?? "";
  const hinted = flags.nodeIP === undefined ? clusterFamilies : [];
  const isDualStack = flags.isDualStack || hinted.length > 1;
  const given = parseList(flags.nodeIP ?? setting(isDualStack ? "KUBELET_NODE_IPS" : "KUBELET_NODE_IP"));
  const configured = given.filter((address) => !isUnspecified(address));
  if (configured.length > 0) return { addresses: configured, isComplete: true };

  // nodeip-configuration picks an address of each family whatever the cluster's stack, so its files prove no use.
  const picked = (name: string) => parseList(disk.read(`${NODE_IP_FOLDER}/${name}`) ?? "")[0];
  const primary = picked("primary-ip");
  // `0.0.0.0` and `::` tell kubelet which family to prefer.
  const preferred = primary ?? given[0] ?? parseList(setting("KUBELET_NODE_IP"))[0];
  const firstFamily = preferred === undefined ? hinted[0] : familyOf(preferred);
  const families: Family[] = firstFamily === "IPv6" ? ["IPv6", "IPv4"] : ["IPv4", "IPv6"];
  const [links, routes] = primary === undefined ? [readAddresses(), readDefaultRoutes()] : [[], []];
  const found = families.flatMap((family) => {
    if (primary === undefined) return chooseAddress(family, links, routes) ?? [];
    return family === firstFamily ? primary : (picked(family.toLowerCase()) ?? []);
  });

  if (isDualStack) return { addresses: found, isComplete: found.length === 2 || primary !== undefined };
  // A SLAAC address must not stand in for an IPv4 address whose lease is late or lost.
  const addresses = found
    .filter((address) => firstFamily === undefined || familyOf(address) === firstFamily)
    .slice(0, 1);
  return { addresses, isComplete: addresses.some((address) => familyOf(address) === families[0]) };
}

/** As nodeip-configuration does: on the link of the best default route, preferring the gateway's subnet. */
export function chooseAddress(
  family: Family,
  links: readonly LinkAddress[],
  routes: readonly DefaultRoute[],
): Address | undefined {
  const usable = links.filter(
    ({ address, isUnstable }) =>
      familyOf(address) === family && !isUnstable && !unusableRange(address) && !findNetwork(OVN_MASQUERADE, address),
  );
  // A family with no default route of its own goes with the link that has the other's.
  const bestFirst = routes.toSorted(
    (a, b) => Number(b.family === family) - Number(a.family === family) || a.metric - b.metric,
  );
  for (const { link, gateway } of bestFirst) {
    const onLink = usable.filter((entry) => entry.link === link);
    // The kernel lists IPv4 addresses oldest first and IPv6 addresses newest first. The oldest is the host's own.
    const oldestFirst = family === "IPv4" ? onLink : onLink.toReversed();
    const chosen = oldestFirst.find(({ cidr }) => reaches(cidr, gateway)) ?? oldestFirst[0];
    if (chosen !== undefined) return chosen.address;
  }
  return undefined;
}

function reaches(cidr: string, gateway: Address): boolean {
  const subnet = parseNetwork(cidr);
  return subnet !== undefined && findNetwork([subnet], gateway) !== undefined;
}

function parseList(text: string): Address[] {
  return text.split(",").flatMap((part) => parseAddress(part) ?? []);
}
