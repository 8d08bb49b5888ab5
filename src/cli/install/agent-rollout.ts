/** What adding, changing or removing MachineConfigs does to a running cluster's nodes. */
import { InputError } from "../../api/input-error.ts";
import { clusterScoped, NODES } from "../../api/resources.ts";
import { releaseOf } from "../../diagnosis/read/release.ts";
import { tableOf } from "../../diagnosis/read/table.ts";
import { rebootsLayeredPools } from "../../install/manifests/abilities.ts";
import {
  type MachineConfiguration,
  type Pool,
  poolsReached,
  withOurEntries,
} from "../../install/manifests/disruption-policy.ts";
import type { Manifest } from "../../install/manifests/manifest.ts";
import { ignoring } from "../../kube/api-error.ts";
import type { Kube } from "../../kube/client.ts";
import { servesKind } from "../../kube/discovery.ts";
import { counted } from "../../text/lists.ts";
import { dig, scalarText } from "../../text/yaml.ts";
import { TEMPLATES } from "./assets.ts";
import { listManifests } from "./installed.ts";

const CONFIGURATIONS = clusterScoped<MachineConfiguration>("operator.openshift.io/v1", "MachineConfiguration");
const POOLS = clusterScoped<Pool>("machineconfiguration.openshift.io/v1", "MachineConfigPool");
const OS_CONFIGS = ["v1", "v1alpha1"].map((version) =>
  clusterScoped<Manifest>(`machineconfiguration.openshift.io/${version}`, "MachineOSConfig"),
);
const CLUSTER = { name: "cluster" };

export async function requirePools(kube: Kube, names: readonly string[]): Promise<void> {
  if (!(await servesKind(kube, POOLS.apiVersion, "MachineConfig"))) {
    throw new InputError("--agent needs the MachineConfig operator, which this cluster does not have");
  }
  const known = (await kube.list(POOLS).catch(ignoring(404)))?.map(({ metadata }) => metadata.name);
  const unknown = names.filter((name) => known?.includes(name) === false);
  if (unknown.length === 0) return;
  throw new InputError(`there is no MachineConfigPool ${unknown.join(" or ")}: the pools are ${known?.join(", ")}`);
}

/** The lines of a plan that changes the MachineConfigs of these roles. */
export async function rolloutPlan(kube: Kube, roles: readonly string[]): Promise<string[]> {
  if (roles.length === 0) return [];
  const reached = await nodeCounts(kube, roles);
  const nodesOf = (pools: readonly string[]) =>
    counted(
      pools.reduce((sum, pool) => sum + (reached.get(pool) ?? 0), 0),
      "node",
    );
  const pools = [...reached.keys()];
  if (!(await servesKind(kube, CONFIGURATIONS.apiVersion, CONFIGURATIONS.kind))) {
    return [`${nodesOf(pools)} would be drained and reboot: this cluster has no NodeDisruptionPolicy.`];
  }
  const layered = (await poolsThatAlwaysReboot(kube)).filter((pool) => reached.has(pool));
  const inPlace = `the NodeDisruptionPolicy lets ${nodesOf(pools.filter((pool) => !layered.includes(pool)))} take the change in place`;
  return [
    ...((await lacksOurEntries(kube))
      ? ["First, Rollcall's entries are merged into the cluster's NodeDisruptionPolicy."]
      : []),
    layered.length === 0
      ? `0 nodes would reboot: ${inPlace}.`
      : `${nodesOf(layered)} would be drained and reboot, because before OpenShift 4.20 a pool with on-cluster ` +
        `layering (${layered.join(", ")}) reboots for any change. Elsewhere ${inPlace}.`,
  ];
}

/** Whether the cluster has a NodeDisruptionPolicy that lacks or alters any of our entries. */
export async function lacksOurEntries(kube: Kube): Promise<boolean> {
  if (!(await servesKind(kube, CONFIGURATIONS.apiVersion, CONFIGURATIONS.kind))) return false;
  const live = await kube.get(CONFIGURATIONS, CLUSTER);
  return withOurEntries(live?.spec?.nodeDisruptionPolicy, TEMPLATES) !== undefined;
}

async function poolsThatAlwaysReboot(kube: Kube): Promise<string[]> {
  if (!rebootsLayeredPools(await releaseOf(kube))) return [];
  const configs = await Promise.all(OS_CONFIGS.map((resource) => listManifests(kube, resource)));
  return [
    ...new Set(configs.flat().flatMap((config) => scalarText(dig(config, "spec", "machineConfigPool", "name")) ?? [])),
  ];
}

/** For each pool that takes the MachineConfigs of these roles, how many nodes it has. */
async function nodeCounts(kube: Kube, roles: readonly string[]): Promise<Map<string, number>> {
  const pools = await kube.list(POOLS).catch(ignoring(404));
  if (pools)
    return new Map(
      poolsReached(pools, roles).map(({ metadata, status }) => [metadata.name, status?.machineCount ?? 0]),
    );
  const labelOf = (role: string) => `node-role.kubernetes.io/${role}`;
  const counts = new Map<string, number>();
  for (const [index, role] of roles.entries()) {
    // A Node with several of the roles counts for the first.
    const selector = [labelOf(role), ...roles.slice(0, index).map((earlier) => `!${labelOf(earlier)}`)].join();
    counts.set(role, (await tableOf(kube, NODES, selector)).length);
  }
  return counts;
}

/** A MachineConfig may follow at once: each node's daemon waits until the operator has taken in the new policy. */
export async function mergeDisruptionPolicy(kube: Kube): Promise<void> {
  if (!(await servesKind(kube, CONFIGURATIONS.apiVersion, CONFIGURATIONS.kind))) return;
  const live = await kube.get(CONFIGURATIONS, CLUSTER);
  const nodeDisruptionPolicy = withOurEntries(live?.spec?.nodeDisruptionPolicy, TEMPLATES);
  if (nodeDisruptionPolicy === undefined) return;
  try {
    // The patch is conditional on the version that was read, so an entry that is added meanwhile is not lost.
    if (live) await kube.patch(CONFIGURATIONS, live.metadata, { spec: { nodeDisruptionPolicy } });
    else
      await kube.create(CONFIGURATIONS, {
        metadata: CLUSTER,
        spec: { managementState: "Managed", nodeDisruptionPolicy },
      });
  } catch (cause) {
    throw new Error("cannot add to the NodeDisruptionPolicy, so no MachineConfig was changed", { cause });
  }
}
