/** The addresses that kubelet will use: from its own settings, else from nodeip-configuration, else from the kernel. */
import { type Address, type Family, familyOf, isUnspecified, parseAddress } from "../../src/net/address.ts";
import type { Disk } from "../host/disk.ts";
import { chooseAddress } from "./choose-address.ts";
import { readAddresses, readDefaultRoutes } from "./kernel-network.ts";
import type { KubeletFlags } from "./kubelet-unit.ts";

export interface NodeAddresses {
  /** Primary first. Empty while the host has no usable address. */
  readonly addresses: readonly Address[];
  /** False while a family that the cluster uses has no address yet. */
  readonly isComplete: boolean;
}

interface Stack {
  readonly isDual: boolean;
  /** Unset if nothing says which family comes first. */
  readonly primary: Family | undefined;
}

const NODE_IP_FOLDER = "/run/nodeip-configuration";

/** `clusterFamilies` is the cluster's hint, and counts only where kubelet's unit says nothing. */
export function discoverAddresses(disk: Disk, flags: KubeletFlags, clusterFamilies: readonly Family[]): NodeAddresses {
  const hinted = flags.nodeIP === undefined ? clusterFamilies : [];
  const isDual = flags.isDualStack || hinted.length > 1;
  const given = parseList(flags.nodeIP ?? flags.environment.get(isDual ? "KUBELET_NODE_IPS" : "KUBELET_NODE_IP"));
  const configured = given.filter((address) => !isUnspecified(address));
  if (configured.length > 0) return { addresses: configured, isComplete: true };

  // `0.0.0.0` and `::` tell kubelet which family to prefer.
  const [wildcard] = [...given, ...parseList(flags.environment.get("KUBELET_NODE_IP"))];
  const primary = wildcard === undefined ? hinted[0] : familyOf(wildcard);
  return fromNodeIPConfiguration(disk, isDual) ?? fromKernel({ isDual, primary });
}

/** It picks an address of each family whatever the cluster's stack, so its second one proves no use. */
function fromNodeIPConfiguration(disk: Disk, isDual: boolean): NodeAddresses | undefined {
  const picked = (file: string) => parseList(disk.read(`${NODE_IP_FOLDER}/${file}`))[0];
  const primary = picked("primary-ip");
  if (primary === undefined) return undefined;
  const second = isDual ? picked(familyOf(primary) === "IPv4" ? "ipv6" : "ipv4") : undefined;
  return { addresses: second === undefined ? [primary] : [primary, second], isComplete: true };
}

function fromKernel({ isDual, primary }: Stack): NodeAddresses {
  const [links, routes] = [readAddresses(), readDefaultRoutes()];
  const families: Family[] = primary === "IPv6" ? ["IPv6", "IPv4"] : ["IPv4", "IPv6"];
  const [first, second] = families.map((family) => chooseAddress(family, links, routes));
  const found = [first, second].filter((address) => address !== undefined);
  if (isDual) return { addresses: found, isComplete: found.length === 2 };
  if (first !== undefined) return { addresses: [first], isComplete: true };
  // A SLAAC address must not stand in for an IPv4 address whose lease is late or lost.
  return { addresses: primary === undefined ? found : [], isComplete: false };
}

function parseList(text = ""): Address[] {
  return text.split(",").flatMap((part) => parseAddress(part) ?? []);
}
