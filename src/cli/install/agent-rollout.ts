/** What adding, changing or removing MachineConfigs does to a running cluster's nodes. */
import { InputError } from "../../api/input-error.ts";
import { clusterScoped, NODES } from "../../api/resources.ts";
import {
  type MachineConfiguration,
  type Pool,
  poolsReached,
  withOurEntries,
} from "../../install/manifests/disruption-policy.ts";
import { ignoring } from "../../kube/api-error.ts";
import type { Kube } from "../../kube/client.ts";
import { counted } from "../../text/lists.ts";
import { ASSETS } from "./assets.ts";
import { servesKind } from "./installed.ts";

const CONFIGURATIONS = clusterScoped<MachineConfiguration>("operator.openshift.io/v1", "MachineConfiguration");
const POOLS = clusterScoped<Pool>("machineconfiguration.openshift.io/v1", "MachineConfigPool");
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
  const nodes = counted(await nodeCount(kube, roles), "node");
  if (!(await servesKind(kube, CONFIGURATIONS.apiVersion, CONFIGURATIONS.kind))) {
    return [`${nodes} would be drained and reboot: this cluster has no NodeDisruptionPolicy.`];
  }
  const live = await kube.get(CONFIGURATIONS, CLUSTER);
  const merging = withOurEntries(live?.spec?.nodeDisruptionPolicy, ASSETS.templates) !== undefined;
  return [
    ...(merging ? ["First, Rollcall's entries are merged into the cluster's NodeDisruptionPolicy."] : []),
    `0 nodes would reboot: the NodeDisruptionPolicy lets ${nodes} take the change in place.`,
  ];
}

async function nodeCount(kube: Kube, roles: readonly string[]): Promise<number> {
  const pools = await kube.list(POOLS).catch(ignoring(404));
  if (pools) return poolsReached(pools, roles).reduce((sum, { status }) => sum + (status?.machineCount ?? 0), 0);
  const nodes = await kube.list(NODES);
  const labels = roles.map((role) => `node-role.kubernetes.io/${role}`);
  return nodes.filter(({ metadata }) => labels.some((label) => label in (metadata.labels ?? {}))).length;
}

/** A MachineConfig may follow at once: each node's daemon waits until the operator has taken in the new policy. */
export async function mergeDisruptionPolicy(kube: Kube): Promise<void> {
  if (!(await servesKind(kube, CONFIGURATIONS.apiVersion, CONFIGURATIONS.kind))) return;
  const live = await kube.get(CONFIGURATIONS, CLUSTER);
  const nodeDisruptionPolicy = withOurEntries(live?.spec?.nodeDisruptionPolicy, ASSETS.templates);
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
