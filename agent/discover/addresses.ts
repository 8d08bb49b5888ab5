/** The addresses that kubelet will use: those that it is given, or else the one that it would choose. */
import {
  type Address,
  type Family,
  familyOf,
  isUnspecified,
  parseAddress,
  unusableRange,
} from "../../src/net/address.ts";
import { isInNetwork } from "../../src/net/network.ts";
import type { Disk } from "../host/disk.ts";
import { type LinkAddress, readDefaultRoutes } from "./kernel-network.ts";
import { lookUp } from "./resolver.ts";

export interface NodeAddresses {
  /** Primary first. Empty while the host has no usable address. */
  readonly addresses: readonly Address[];
  /** False while there is no address, or only one that stands in for a late or lost one of the preferred family. */
  readonly isComplete: boolean;
  /** Kubelet's own choice fell on a temporary or deprecated IPv6 address, which will not last. */
  readonly isTemporary: boolean;
}

export interface KubeletSettings {
  readonly nodeName: string;
  readonly nodeIP: string | undefined;
}

/** OVN puts this on the bridge that has the default route. It is the same on every node. */
const OVN_MASQUERADE = "fd69::/112";

/** `clusterFamilies` says which families are worth waiting for. Empty means any. */
export async function discoverAddresses(
  disk: Disk,
  { nodeName, nodeIP }: KubeletSettings,
  onLinks: readonly LinkAddress[],
  clusterFamilies: readonly Family[],
): Promise<NodeAddresses> {
  const text = nodeIP ?? disk.read("/run/nodeip-configuration/primary-ip") ?? "";
  const given = text.split(",").flatMap((part) => parseAddress(part) ?? []);
  const specified = given.filter((address) => !isUnspecified(address));
  if (specified.length > 0) return { addresses: specified, isComplete: true, isTemporary: false };

  // The rest is kubelet's NodeAddress setter, which takes one address even on a dual-stack cluster.
  const literal = parseAddress(nodeName);
  if (literal !== undefined) return { addresses: [literal], isComplete: true, isTemporary: false };
  const preferred = given[0] === "::" ? "IPv6" : "IPv4";
  const usable = onLinks.filter(
    ({ address, isEgressIP }) => !isEgressIP && !unusableRange(address) && !isInNetwork(address, OVN_MASQUERADE),
  );
  const named = (await lookUp(disk, nodeName)).flatMap((answer) => usable.filter(({ address }) => address === answer));
  const candidates = named.length > 0 ? named : onDefaultRoutes(usable);
  const chosen = candidates.find(({ address }) => familyOf(address) === preferred) ?? candidates[0];
  if (chosen === undefined) return { addresses: [], isComplete: false, isTemporary: false };

  const isPreferredInUse = clusterFamilies.length === 0 || clusterFamilies.includes(preferred);
  const isStandIn = named.length === 0 && familyOf(chosen.address) !== preferred && isPreferredInUse;
  return { addresses: [chosen.address], isComplete: !isStandIn, isTemporary: chosen.isTemporary };
}

/** For each default route in turn, the addresses of its family on its link and then on `lo`. */
function onDefaultRoutes(usable: readonly LinkAddress[]): LinkAddress[] {
  return readDefaultRoutes().flatMap((route) =>
    [route.link, "lo"].flatMap((name) =>
      usable.filter(({ link, address }) => link === name && familyOf(address) === route.family),
    ),
  );
}
