/** From what is known of a cluster's networks, and the operator's flags, to a RollcallConfig. */
import { type CertificateMode, type ConfigSpec, DEFAULT_ADMIT_BY } from "../../api/config.ts";
import type { Proof } from "../../api/host.ts";
import { type Network, overlaps, parseNetwork } from "../../net/network.ts";
import { dig, scalarText } from "../../text/yaml.ts";

/** A network, with the field or flag that gave it. */
export interface Range {
  readonly field: string;
  readonly network: Network;
}

export interface ClusterNetworks {
  readonly machine: readonly Range[];
  /** The pod, service and OVN ranges. */
  readonly internal: readonly Range[];
  readonly vips: readonly Range[];
}

export const NO_NETWORKS: ClusterNetworks = { machine: [], internal: [], vips: [] };

export interface PolicyFlags {
  readonly machineNetwork?: readonly string[];
  readonly reservedNetwork?: readonly string[];
  readonly externalIpNetwork?: readonly string[];
  readonly domain?: readonly string[];
  readonly admitBy?: readonly Proof[];
  readonly certificates?: CertificateMode;
  readonly lockNodes?: boolean;
}

/** Gives nothing, and adds to the problems, unless the value is a network in CIDR notation. */
export function rangeAt(field: string, value: unknown, problems: string[]): Range[] {
  const text = scalarText(value) ?? "";
  const network = text.includes("/") ? parseNetwork(text) : undefined;
  if (network === undefined) problems.push(`${field}: "${text}" is not a network such as 192.0.2.0/24`);
  return network === undefined ? [] : [{ field, network }];
}

/** Each range's default, and the fields of `ovnKubernetesConfig` that move it, newest spelling first. */
const OVN_RANGES = [
  ["join", "100.64.0.0/16", "ipv4.internalJoinSubnet", "v4InternalSubnet"],
  ["transit", "100.88.0.0/16", "ipv4.internalTransitSwitchSubnet"],
  ["masquerade", "169.254.0.0/17", "gatewayConfig.ipv4.internalMasqueradeSubnet"],
  ["join", "fd98::/64", "ipv6.internalJoinSubnet", "v6InternalSubnet"],
  ["transit", "fd97::/64", "ipv6.internalTransitSwitchSubnet"],
  ["masquerade", "fd69::/112", "gatewayConfig.ipv6.internalMasqueradeSubnet"],
] as const;

/** OVN's own ranges, in the pods' address families. `configs` has each `ovnKubernetesConfig` by its field's name. */
export function ovnRanges(pods: readonly Range[], configs: Record<string, unknown>, problems: string[]): Range[] {
  return OVN_RANGES.flatMap(([use, usual, ...paths]) => {
    const defaults = rangeAt(`OVN's ${use} subnet`, usual, problems);
    if (!pods.some(({ network }) => network.family === defaults[0]?.network.family)) return [];
    for (const [prefix, config] of Object.entries(configs)) {
      for (const path of paths) {
        const value = dig(config, ...path.split("."));
        if (value) return rangeAt(`${prefix}.${path}`, value, problems);
      }
    }
    return defaults;
  });
}

export function configFor(networks: ClusterNetworks, flags: PolicyFlags, problems: string[]): ConfigSpec {
  const flagged = (flag: string, cidrs?: readonly string[]) => cidrs?.flatMap((cidr) => rangeAt(flag, cidr, problems));
  const { internal, vips } = networks;
  const machine = flagged("--machine-network", flags.machineNetwork) ?? networks.machine;
  const external = flagged("--external-ip-network", flags.externalIpNetwork) ?? [];
  for (const [index, range] of internal.entries()) {
    for (const other of [...machine, ...external, ...vips, ...internal.slice(0, index)]) {
      if (overlaps(range.network, other.network)) problems.push(`${described(other)} overlaps ${described(range)}`);
    }
  }
  const cidrs = (ranges: readonly Range[]) => ranges.map(({ network }) => network.cidr);
  return {
    machineNetworks: cidrs(machine),
    reservedNetworks: [...new Set([...cidrs(internal), ...cidrs(vips), ...(flags.reservedNetwork ?? [])])],
    externalIPNetworks: cidrs(external),
    domains: [...(flags.domain ?? [])],
    admitBy: [...(flags.admitBy ?? DEFAULT_ADMIT_BY)],
    certificates: flags.certificates ?? "Rollcall",
    ...(flags.lockNodes && { lockNodes: true }),
  };
}

function described({ field, network }: Range): string {
  return `${field} (${network.cidr})`;
}

/** The networks of a running cluster, from `networks.config` and `networks.operator`. It has no machine network. */
export function liveNetworks(config: unknown, operator: unknown, problems: string[]): ClusterNetworks {
  const listed = (field: string) => [dig(config, "spec", field) ?? []].flat();
  const pods = listed("clusterNetwork").flatMap((entry) => rangeAt("the pod network", dig(entry, "cidr"), problems));
  const services = listed("serviceNetwork").flatMap((cidr) => rangeAt("the service network", cidr, problems));
  const isOvn = dig(config, "spec", "networkType") === "OVNKubernetes";
  const ovn = isOvn ? ovnRanges(pods, operatorOvnConfig(operator), problems) : [];
  return { ...NO_NETWORKS, internal: [...pods, ...services, ...ovn] };
}

export function operatorOvnConfig(operator: unknown): Record<string, unknown> {
  const path = ["spec", "defaultNetwork", "ovnKubernetesConfig"];
  return { [`Network/cluster ${path.join(".")}`]: dig(operator, ...path) };
}
