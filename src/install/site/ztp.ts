/** The agent-based installer's other form of input: `cluster-manifests/` and `mirror/registries.conf`. */
import { parse as parseToml, TomlError } from "smol-toml";
import { InputError } from "../../api/input-error.ts";
import { dig, isMapping, type Mapping, scalarText, yamlDocuments } from "../../text/yaml.ts";

const OVERRIDES = "agent-install.openshift.io/install-config-overrides";

/** The install config that the assisted service will make of an AgentClusterInstall, as far as Rollcall reads one. */
export function installConfigOf(clusterInstall: unknown, file: string): Mapping {
  const spec = dig(clusterInstall, "spec");
  if (!isMapping(spec)) throw new InputError(`${file} holds no AgentClusterInstall`);
  const annotation = scalarText(dig(clusterInstall, "metadata", "annotations", OVERRIDES)) ?? "";
  const [overrides] = yamlDocuments(annotation, `the annotation ${OVERRIDES} of ${file}`);
  const arbiters = Number(dig(spec, "provisionRequirements", "arbiterAgents") ?? 0);
  return {
    controlPlane: { replicas: dig(spec, "provisionRequirements", "controlPlaneAgents") },
    arbiter: arbiters > 0 ? { replicas: arbiters } : undefined,
    proxy: dig(spec, "proxy"),
    ...mappingOr(overrides),
    networking: { ...mappingOr(dig(spec, "networking")), ...mappingOr(dig(overrides, "networking")) },
    // The VIPs are fields of the spec, under the names that they have in an install config's platform.
    platform: { [platformOf(spec).toLowerCase()]: spec },
  };
}

function mappingOr(value: unknown): Mapping {
  return isMapping(value) ? value : {};
}

function platformOf(spec: Mapping): string {
  const isSingleNode = dig(spec, "provisionRequirements", "controlPlaneAgents") === 1;
  const usual = isSingleNode || dig(spec, "networking", "userManagedNetworking") === true ? "None" : "BareMetal";
  return scalarText(dig(spec, "platformType")) || usual;
}

/** Such as "4.18", if a ClusterImageSet names its release by tag. */
export function versionOf(imageSet: unknown): string | undefined {
  return /:(\d+\.\d+)\.\d[\w.-]*(@|$)/.exec(scalarText(dig(imageSet, "spec", "releaseImage")) ?? "")?.[1];
}

/** The cluster gets the mirrors of registries.conf as `imageDigestSources`, so they serve pulls by digest alone. */
export function digestSourcesOf(registriesConf: string, file: string): Mapping[] {
  const listed = (table: unknown, key: string) => [dig(table, key) ?? []].flat();
  return listed(readToml(registriesConf, file), "registry").flatMap((registry) => {
    const mirrors = listed(registry, "mirror").filter((mirror) => dig(mirror, "pull-from-mirror") !== "tag-only");
    const source = dig(registry, "location") || dig(registry, "prefix");
    return mirrors.length === 0 ? [] : [{ source, mirrors: mirrors.map((mirror) => dig(mirror, "location")) }];
  });
}

function readToml(text: string, file: string): unknown {
  try {
    return parseToml(text);
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    throw new InputError(`${file} is not valid TOML: line ${error.line}: ${error.message.split("\n")[0]}`);
  }
}
