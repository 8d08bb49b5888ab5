/** The parts of install-config.yaml that bear on Rollcall. Each problem starts with its field's name. */
import { platformProblem, SUPPORTED_PLATFORMS } from "../../api/platform.ts";
import { parseAddress } from "../../net/address.ts";
import { parseDnsName } from "../../net/dns-name.ts";
import { parseNetwork } from "../../net/network.ts";
import { dig, isMapping, scalarText } from "../../text/yaml.ts";
import { type ClusterNetworks, operatorOvnConfig, ovnRanges, type Range, rangeAt } from "./cluster-networks.ts";
import { type Mirror, mirrorsIn } from "./images.ts";
import type { MachineApi } from "./machine-choice.ts";

export interface InstallConfig {
  readonly networks: ClusterNetworks;
  readonly mirrors: readonly Mirror[];
  /** The MachineConfigPools that the installer makes. */
  readonly pools: readonly string[];
  readonly machineApi: MachineApi;
  /** The masters and the arbiters. */
  readonly controlPlaneSize: number;
}

export const USUAL_POOLS: readonly string[] = ["master", "worker"];
/** Often left in place and wrong, so it is never taken as policy. */
export const DEFAULT_MACHINE_NETWORK = "10.0.0.0/16";
const DEFAULT_POD_NETWORK = "10.128.0.0/14";
const DEFAULT_SERVICE_NETWORK = "172.30.0.0/16";
const MAX_REPLICAS = 5;

type Field = readonly [name: string, value: unknown];

/** `operatorNetwork` is the manifest, if there is one, by which the operator moves OVN's ranges. */
export function readInstallConfig(config: unknown, operatorNetwork: unknown, problems: string[]): InstallConfig {
  problems.push(...platformProblems(config), ...proxyProblems(config));
  const networking = dig(config, "networking");
  if (networking !== undefined && !isMapping(networking)) problems.push("networking: must be a mapping");

  // As in the installer, an old spelling counts only where the new one is empty.
  function entries(...spellings: string[]): Field[] {
    return spellings.map((key) => listAt(`networking.${key}`, dig(networking, key))).find(({ length }) => length) ?? [];
  }
  function ranges(fields: readonly Field[]): Range[] {
    return fields.flatMap(([name, value]) =>
      isMapping(value) ? rangeAt(`${name}.cidr`, dig(value, "cidr"), problems) : rangeAt(name, value, problems),
    );
  }
  const orDefault = (fields: Field[], key: string, cidr: string): Field[] =>
    fields.length > 0 ? fields : [[`the default networking.${key}`, cidr]];

  const machine = ranges(
    orDefault(entries("machineNetwork", "machineCIDR"), "machineNetwork", DEFAULT_MACHINE_NETWORK),
  );
  const podFields = orDefault(entries("clusterNetwork", "clusterNetworks"), "clusterNetwork", DEFAULT_POD_NETWORK);
  const pods = ranges(podFields);
  problems.push(...podFields.flatMap(hostPrefixProblems));
  const services = ranges(
    orDefault(entries("serviceNetwork", "serviceCIDR"), "serviceNetwork", DEFAULT_SERVICE_NETWORK),
  );

  const type = scalarText(dig(networking, "networkType") || dig(networking, "type")) || "OVNKubernetes";
  if (!/^[\w-]+$/.test(type)) problems.push(`networking.networkType: "${type}" is not a name such as OVNKubernetes`);
  const ovnConfigs = {
    ...operatorOvnConfig(operatorNetwork),
    "networking.ovnKubernetesConfig": dig(networking, "ovnKubernetesConfig"),
  };
  const ovn = type.toLowerCase() === "ovnkubernetes" ? ovnRanges(pods, ovnConfigs, problems) : [];

  const hasDefaultMachineNetwork = machine.length === 1 && machine[0]?.network.cidr === DEFAULT_MACHINE_NETWORK;
  return {
    networks: {
      machine: hasDefaultMachineNetwork ? [] : machine,
      internal: [...pods, ...services, ...ovn],
      vips: vips(config, problems),
    },
    mirrors: ["imageDigestSources", "imageContentSources"].flatMap((key) => mirrorsIn(dig(config, key), "digest")),
    machineApi: machineApiOf(config),
    controlPlaneSize: replicasOf(config, "controlPlane", 3, problems) + replicasOf(config, "arbiter", 0, problems),
    pools: dig(config, "arbiter") === undefined ? USUAL_POOLS : [...USUAL_POOLS, "arbiter"],
  };
}

function replicasOf(config: unknown, pool: string, usual: number, problems: string[]): number {
  const given = dig(config, pool, "replicas") ?? usual;
  if (typeof given === "number" && given >= 0 && given <= MAX_REPLICAS) return given;
  problems.push(`${pool}.replicas: "${scalarText(given) ?? ""}" is not a number up to ${MAX_REPLICAS}`);
  return usual;
}

function listAt(name: string, value: unknown): Field[] {
  if (Array.isArray(value)) return value.map((each: unknown, index) => [`${name}[${index}]`, each]);
  return value === undefined || value === "" ? [] : [[name, value]];
}

function hostPrefixProblems([name, entry]: Field): string[] {
  const network = parseNetwork(scalarText(dig(entry, "cidr")) ?? "");
  const key = ["hostPrefix", "hostSubnetLength"].find((each) => dig(entry, each));
  if (network === undefined || key === undefined) return [];
  const bits = network.family === "IPv4" ? 32 : 128;
  const given = Number(dig(entry, key));
  const prefix = key === "hostPrefix" ? given : bits - given;
  const fits = prefix >= network.prefixLength && prefix <= bits;
  return fits ? [] : [`${name}.${key}: a /${prefix} for each node does not fit in ${network.cidr}`];
}

function platformsOf(config: unknown): Field[] {
  const platform = dig(config, "platform");
  return isMapping(platform) ? Object.entries(platform) : listAt(scalarText(platform) ?? "", platform);
}

function vips(config: unknown, problems: string[]): Range[] {
  const fields = platformsOf(config).flatMap(([platform, settings]) =>
    ["apiVIP", "ingressVIP"].flatMap((old) => {
      const [current = [], earlier = []] = [`${old}s`, old].map((key) =>
        listAt(`platform.${platform}.${key}`, dig(settings, key)),
      );
      return current.length > 0 ? current : earlier;
    }),
  );
  return fields.flatMap(([field, value]) => {
    const network = parseNetwork(parseAddress(scalarText(value) ?? "") ?? "");
    if (network === undefined) problems.push(`${field}: "${scalarText(value) ?? ""}" is not an IP address`);
    return network === undefined ? [] : [{ field, network }];
  });
}

/** As Infrastructure spells it, if it is one that Rollcall supports. */
function platformName(key: string): string {
  return SUPPORTED_PLATFORMS.find((each) => each.toLowerCase() === key.toLowerCase()) ?? key;
}

function platformProblems(config: unknown): string[] {
  return platformsOf(config).flatMap(([key]) => {
    const problem = platformProblem(platformName(key));
    return problem === undefined ? [] : [`platform.${key}: ${problem}`];
  });
}

function machineApiOf(config: unknown): MachineApi {
  const [platform] = platformsOf(config).map(([key]) => platformName(key));
  // Every other baseline has the capability.
  const isBare = dig(config, "capabilities", "baselineCapabilitySet") === "None";
  const added = [dig(config, "capabilities", "additionalEnabledCapabilities")].flat();
  return { platform, isServed: !isBare || added.includes("MachineAPI") };
}

/** The installer's own rules. No message shows a proxy's URL, which may hold a password. */
function proxyProblems(config: unknown): string[] {
  const proxy = dig(config, "proxy");
  if (proxy === undefined) return [];
  if (!isMapping(proxy)) return ["proxy: must be a mapping of httpProxy, httpsProxy and noProxy"];
  const problems = Object.entries({ httpProxy: ["http"], httpsProxy: ["http", "https"] }).flatMap(([key, schemes]) => {
    const url = scalarText(dig(proxy, key) ?? "");
    const starts = schemes.map((scheme) => `${scheme}://`);
    const isValid =
      url === "" || (url && URL.canParse(url) && starts.some((start) => url.toLowerCase().startsWith(start)));
    return isValid ? [] : [`proxy.${key}: must be a URL that starts with ${starts.join(" or ")}`];
  });
  const noProxy = scalarText(dig(proxy, "noProxy") ?? "");
  if (noProxy === undefined) return [...problems, "proxy.noProxy: must be one line of entries between commas"];
  if (noProxy === "" || noProxy === "*") return problems;
  if (noProxy.includes(" ")) problems.push("proxy.noProxy: must not have spaces");
  for (const entry of noProxy.split(",").map((each) => each.trim())) {
    if (parseNetwork(entry) ?? parseDnsName(entry.replace(/^\./, ""))) continue;
    problems.push(`proxy.noProxy: "${entry}" is not an address, a network or a domain without wildcards`);
  }
  return problems;
}
