/** Everything that makes up an installation, in the order in which it is safe to create. */
import { CONFIGS, type ConfigSpec } from "../../api/config.ts";
import * as names from "../../api/names.ts";
import { POOLS_NAMESPACE } from "../../pools/api/services.ts";
import { poolCrd, poolRbac } from "../../pools/install/manifests.ts";
import { controller, type ControllerOptions } from "../manifests/controller.ts";
import { CORE_DEFINITIONS, crd } from "../manifests/crds.ts";
import { type Manifest, owned } from "../manifests/manifest.ts";
import { metricsService, MONITORED_NAMESPACE_LABELS, monitoring } from "../manifests/monitoring.ts";
import { policies } from "../manifests/policies.ts";
import { rbac } from "../manifests/rbac.ts";

export interface Installation extends ControllerOptions {
  readonly config: ConfigSpec;
  readonly hosts?: readonly Manifest[];
  readonly machineConfigs?: readonly Manifest[];
  /** The cluster is known to have Prometheus's kinds. */
  readonly monitored?: boolean;
}

export interface Stage {
  /** Sorts as the stages are ordered. */
  readonly name: string;
  readonly manifests: readonly Manifest[];
}

/** A manifest that is not marked as owned is the operator's: it is created once, and never changed or pruned. */
export function stagesOf(installation: Installation): Stage[] {
  const { namespace, observeOnly, abilities, config, hosts = [], machineConfigs = [] } = installation;
  const certificates = config.certificates ?? "Rollcall";
  // A controller that only reads could not evict a flood of requests.
  const agents = abilities.agents && !observeOnly;
  const { apiVersion, kind } = CONFIGS;
  return [
    { name: "00", manifests: namespaces(installation) },
    { name: "10", manifests: CORE_DEFINITIONS.map(crd).map(owned) },
    // The policies bound what the RBAC after them gives to hosts.
    { name: "20", manifests: abilities.agents ? policies().map(owned) : [] },
    { name: "30", manifests: rbac({ namespace, certificates, observeOnly, agents }).map(owned) },
    { name: "35", manifests: installation.hostPools ? [poolCrd(), ...poolRbac(installation)].map(owned) : [] },
    // These come before the controller, which would otherwise run with no policy and adopt listed hosts as unlisted.
    { name: "40", manifests: [{ apiVersion, kind, metadata: { name: names.CONFIG_NAME }, spec: config }] },
    { name: "50", manifests: hosts },
    { name: "60", manifests: [...controller(installation), metricsService(namespace)].map(owned) },
    { name: "65", manifests: installation.monitored ? monitoring(installation).map(owned) : [] },
    { name: "70", manifests: machineConfigs.map(owned) },
  ];
}

function namespaces({ namespace, abilities, monitored, hostPools }: Installation): Manifest[] {
  const ours: string[] = [names.NAMESPACE, names.HOSTS_NAMESPACE, ...(hostPools ? [POOLS_NAMESPACE] : [])];
  const labelsOf = (name: string) => ({
    ...(abilities.restrictedPods && { "pod-security.kubernetes.io/enforce": "restricted" }),
    ...(monitored && name === names.NAMESPACE && MONITORED_NAMESPACE_LABELS),
  });
  // A cluster's default node selector would contradict the controller's own.
  const annotations = { "openshift.io/node-selector": "" };
  const common = { apiVersion: "v1", kind: "Namespace" };
  return [
    ...ours.map((name) => owned({ ...common, metadata: { name, labels: labelsOf(name), annotations } })),
    ...(ours.includes(namespace) ? [] : [{ ...common, metadata: { name: namespace, annotations } }]),
  ];
}
