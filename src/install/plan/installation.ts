/** Everything that makes up an installation, in the order in which it is safe to create. */
import { BMC_NAMESPACE } from "../../api/bmc.ts";
import { CONFIGS, type ConfigSpec } from "../../api/config.ts";
import * as names from "../../api/names.ts";
import { PACKED_HOSTS } from "../../api/packed-hosts.ts";
import { MAX_LIST_LENGTH, NO_REVOCATIONS, type RevocationLists } from "../../api/revocation.ts";
import { POOLS_NAMESPACE } from "../../pools/api/services.ts";
import { poolCrd, poolRbac } from "../../pools/install/manifests.ts";
import { bmcPolicy, powerFencingRbac } from "../manifests/bmc.ts";
import { controller, type ControllerOptions } from "../manifests/controller.ts";
import { crd, definitionsFor } from "../manifests/crds.ts";
import { type Manifest, owned } from "../manifests/manifest.ts";
import { metricsService, MONITORED_NAMESPACE_LABELS, monitoring, type Prometheus } from "../manifests/monitoring.ts";
import { MAX_UNPACKED_HOSTS, packs, unpackingRights } from "../manifests/packed-hosts.ts";
import { policies } from "../manifests/policies.ts";
import { rbac } from "../manifests/rbac.ts";
import { userRoles } from "../manifests/user-roles.ts";

export interface Installation extends ControllerOptions {
  readonly config: ConfigSpec;
  readonly hosts?: readonly Manifest[];
  /** An installer will create the objects, one by one, and so a long inventory is packed. */
  readonly isDayOne?: boolean;
  /** The controller may read the BMCs' Secrets. */
  readonly powerFencing?: boolean | undefined;
  readonly machineConfigs?: readonly Manifest[];
  /** Give this only if the cluster is known to have Prometheus's kinds. */
  readonly monitoring?: Prometheus | undefined;
}

export interface Stage {
  /** Sorts as the stages are ordered. */
  readonly name: string;
  readonly manifests: readonly Manifest[];
}

/** A manifest that is not marked as owned is the operator's: it is created once, and never changed or pruned. */
export function stagesOf(installation: Installation): Stage[] {
  const {
    namespace,
    observeOnly,
    abilities,
    config,
    machines,
    monitoring: prometheus,
    machineConfigs = [],
  } = installation;
  const certificates = config.certificates ?? "Rollcall";
  // A controller that only reads could not evict a flood of requests.
  const agents = abilities.agents && !observeOnly;
  return [
    { name: "00", manifests: namespaces(installation) },
    { name: "10", manifests: definitionsFor(machines).map(crd).map(owned) },
    // The policies bound what the RBAC after them gives to hosts.
    {
      name: "20",
      manifests: abilities.agents
        ? [...policies(machines, firstLists(installation)), ...bmcPolicy(namespace)].map(owned)
        : [],
    },
    { name: "30", manifests: rbac({ namespace, certificates, observeOnly, agents, machines }).map(owned) },
    { name: "32", manifests: observeOnly ? [] : userRoles(machines).map(owned) },
    { name: "35", manifests: installation.hostPools ? [poolCrd(), ...poolRbac(installation)].map(owned) : [] },
    { name: "36", manifests: installation.powerFencing && !observeOnly ? powerFencingRbac(namespace).map(owned) : [] },
    ...inventoryStages(installation),
    { name: "60", manifests: [...controller(installation), metricsService(namespace)].map(owned) },
    { name: "65", manifests: prometheus ? monitoring(installation, prometheus).map(owned) : [] },
    { name: "70", manifests: machineConfigs.map(owned) },
  ];
}

/** The controller may start before any of these exists. It admits nobody without the RollcallConfig, so that is last. */
function inventoryStages({ namespace, config, hosts = [], isDayOne }: Installation): Stage[] {
  const secrets = isDayOne && hosts.length > MAX_UNPACKED_HOSTS ? packs(hosts) : [];
  const packed = secrets.map(({ metadata }) => metadata.name);
  const isPacked = packed.length > 0;
  const { apiVersion, kind } = CONFIGS;
  const metadata = { name: names.CONFIG_NAME, ...(isPacked && { annotations: { [PACKED_HOSTS]: packed.join() } }) };
  return [
    { name: "50", manifests: isPacked ? [...secrets, ...unpackingRights(namespace, packed)].map(owned) : hosts },
    { name: "55", manifests: [{ apiVersion, kind, metadata, spec: config }] },
  ];
}

function namespaces({ namespace, abilities, monitoring: prometheus, hostPools }: Installation): Manifest[] {
  const ours: string[] = [
    names.NAMESPACE,
    names.HOSTS_NAMESPACE,
    BMC_NAMESPACE,
    ...(hostPools ? [POOLS_NAMESPACE] : []),
  ];
  const labelsOf = (name: string) => ({
    ...(abilities.restrictedPods && { "pod-security.kubernetes.io/enforce": "restricted" }),
    ...(prometheus === "platform" && name === names.NAMESPACE && MONITORED_NAMESPACE_LABELS),
  });
  // A cluster's default node selector would contradict the controller's own.
  const annotations = { "openshift.io/node-selector": "" };
  const common = { apiVersion: "v1", kind: "Namespace" };
  return [
    ...ours.map((name) => owned({ ...common, metadata: { name, labels: labelsOf(name), annotations } })),
    ...(ours.includes(namespace) ? [] : [{ ...common, metadata: { name: namespace, annotations } }]),
  ];
}

export function powerFencingProblems(isAskedFor: boolean | undefined, hostPools: boolean | undefined): string[] {
  return isAskedFor && !hostPools ? ["--power-fencing: only a HostPool fences, so it needs --host-pools"] : [];
}

/** On day 1 the lock must hold before any controller runs. Later, the controller keeps the lists. */
function firstLists({ config, hosts = [], isDayOne }: Installation): RevocationLists {
  return isDayOne && config.lockNodes ? { ...NO_REVOCATIONS, allowed: namesOf(hosts) } : NO_REVOCATIONS;
}

function namesOf(hosts: readonly Manifest[]): string[] {
  return hosts.map(({ metadata }) => metadata.name).toSorted();
}

/** Says why the cluster could not be installed with only these hosts allowed. */
export function dayOneLockProblems(
  { lockNodes, controlPlaneSize = 1 }: ConfigSpec,
  hosts: readonly Manifest[],
): string[] {
  if (!lockNodes) return [];
  if (hosts.length < controlPlaneSize) {
    return [
      `--lock-nodes: only listed hosts could register, so --inventory must list all ${controlPlaneSize} of the control plane's hosts`,
    ];
  }
  const fits = JSON.stringify(namesOf(hosts)).length <= MAX_LIST_LENGTH;
  return fits
    ? []
    : [`--lock-nodes: the hosts' names exceed the ${MAX_LIST_LENGTH} characters that the policy has room for`];
}
