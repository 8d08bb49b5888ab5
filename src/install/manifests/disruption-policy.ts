/** Keeping a change of Rollcall's MachineConfigs from rebooting nodes, and saying how many it reaches. */
import { isDeepStrictEqual } from "node:util";
import type { KubeObject } from "../../api/objects.ts";
import { dig, yamlDocuments } from "../../text/yaml.ts";

export interface DisruptionPolicy {
  readonly files?: readonly { readonly path: string }[];
  readonly units?: readonly { readonly name: string }[];
}

/** `MachineConfiguration/cluster`, which every user of the MachineConfig operator shares. */
export interface MachineConfiguration extends KubeObject {
  readonly spec?: { readonly nodeDisruptionPolicy?: DisruptionPolicy; readonly [field: string]: unknown };
}

export interface Pool extends KubeObject {
  readonly spec?: { readonly machineConfigSelector?: Selector };
  readonly status?: { readonly machineCount?: number };
}

interface Selector {
  readonly matchLabels?: Record<string, string>;
  readonly matchExpressions?: readonly { key: string; operator: string; values?: string[] }[];
}

export const POOL_LABEL = "machineconfiguration.openshift.io/role";
const TEMPLATE = "machineconfig/node-disruption-policy.yaml";

/** The cluster's policy with our entries in it, or nothing if it has them already. */
export function withOurEntries(
  live: DisruptionPolicy | undefined,
  templates: Readonly<Record<string, string>>,
): DisruptionPolicy | undefined {
  const [template] = yamlDocuments(templates[TEMPLATE] ?? "", TEMPLATE);
  const ours = dig(template, "spec", "nodeDisruptionPolicy") as DisruptionPolicy;
  const merged = {
    ...live,
    files: mergedBy(({ path }) => path, live?.files, ours.files),
    units: mergedBy(({ name }) => name, live?.units, ours.units),
  };
  return isDeepStrictEqual(merged, live) ? undefined : merged;
}

function mergedBy<T>(keyOf: (entry: T) => string, theirs: readonly T[] = [], ours: readonly T[] = []): T[] {
  return [...new Map([...theirs, ...ours].map((entry) => [keyOf(entry), entry])).values()];
}

/** A custom pool usually selects the worker's MachineConfigs as well as its own. */
export function poolsReached(pools: readonly Pool[], roles: readonly string[]): Pool[] {
  return pools.filter(({ spec }) => {
    const { matchLabels, matchExpressions = [] } = spec?.machineConfigSelector ?? {};
    const listed = matchExpressions.filter(({ key, operator }) => key === POOL_LABEL && operator === "In");
    const selected = [matchLabels?.[POOL_LABEL], ...listed.flatMap(({ values = [] }) => values)];
    return roles.some((role) => selected.includes(role));
  });
}
