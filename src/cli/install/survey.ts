/** What `install` reads from a cluster before it plans. */
import { CONFIGS } from "../../api/config.ts";
import { InputError } from "../../api/input-error.ts";
import { HOST_MACHINES, type MachineKind, OPENSHIFT_MACHINES } from "../../api/machine-kind.ts";
import { CONFIG_NAME } from "../../api/names.ts";
import { pendingPacks } from "../../api/packed-hosts.ts";
import { platformOf, platformProblem } from "../../api/platform.ts";
import { CLUSTER_NETWORKS, clusterScoped, CONFIG_MAPS, INFRASTRUCTURES } from "../../api/resources.ts";
import { releaseOf } from "../../diagnosis/read/release.ts";
import { machineKindOf } from "../../fleet/live/machine-kind.ts";
import { MONITORING_API } from "../../install/manifests/monitoring.ts";
import type { Survey } from "../../install/plan/survey.ts";
import { IMAGE_CONFIGS, MIRROR_KINDS, mirrorsOfObjects } from "../../install/site/images.ts";
import { machineKindFor } from "../../install/site/machine-choice.ts";
import { ignoring } from "../../kube/api-error.ts";
import type { Kube } from "../../kube/client.ts";
import { servesKind } from "../../kube/discovery.ts";
import { HOST_POOLS } from "../../pools/api/host-pool.ts";
import { installedObjects, listManifests } from "./installed.ts";

const CLUSTER = { name: "cluster" };
const MONITORING_CONFIG = { namespace: "openshift-monitoring", name: "cluster-monitoring-config" };

export async function surveyOf(kube: Kube): Promise<Survey> {
  const machines = await chooseMachines(kube);
  const [release, installed, config, network, operator, mirrors, imageConfig, monitoring, hostPools] =
    await Promise.all([
      releaseOf(kube),
      installedObjects(kube),
      kube.get(CONFIGS, { name: CONFIG_NAME }),
      kube.get(CLUSTER_NETWORKS, CLUSTER),
      kube.get(clusterScoped("operator.openshift.io/v1", "Network"), CLUSTER),
      mirrorsOf(kube),
      kube.get(IMAGE_CONFIGS, CLUSTER),
      monitoringOf(kube),
      kube.list(HOST_POOLS).catch(ignoring(404)),
    ]);
  return {
    release,
    machines,
    installed,
    config: config && (config.spec ?? {}),
    isUnpacking: pendingPacks(config).length > 0,
    networks: { config: network, operator },
    mirrors,
    imageConfig,
    ...monitoring,
    hostPools: hostPools?.map(({ metadata }) => metadata.name),
  };
}

/** Our own CRD is the record of an earlier choice, so enabling the MachineAPI capability later moves no pin. */
async function chooseMachines(kube: Kube): Promise<MachineKind> {
  const { apiVersion, kind, namespace } = OPENSHIFT_MACHINES;
  const [infrastructure, earlier, hasKind, theirNamespace] = await Promise.all([
    kube.get(INFRASTRUCTURES, CLUSTER),
    machineKindOf(kube),
    servesKind(kube, apiVersion, kind),
    kube.get(clusterScoped("v1", "Namespace"), { name: namespace }),
  ]);
  const platform = platformOf(infrastructure);
  const problem = platformProblem(platform);
  if (problem !== undefined) throw new InputError(problem);
  return earlier === HOST_MACHINES
    ? earlier
    : machineKindFor({ platform, isServed: hasKind && theirNamespace !== undefined });
}

async function mirrorsOf(kube: Kube): Promise<Survey["mirrors"]> {
  const lists = MIRROR_KINDS.map(({ apiVersion, kind }) =>
    listManifests(kube, clusterScoped(apiVersion, kind, `${kind.toLowerCase().replace(/y$/, "ie")}s`)),
  );
  return mirrorsOfObjects((await Promise.all(lists)).flat());
}

async function monitoringOf(kube: Kube): Promise<Pick<Survey, "hasMonitoring" | "monitorsUserWorkloads">> {
  const [config, ...kinds] = await Promise.all([
    kube.get(CONFIG_MAPS, MONITORING_CONFIG),
    ...["ServiceMonitor", "PrometheusRule"].map((kind) => servesKind(kube, MONITORING_API, kind)),
  ]);
  return {
    hasMonitoring: kinds.every(Boolean),
    // This decides only a note, so a fault elsewhere in that file must not stop the install.
    monitorsUserWorkloads: /^[^#\n]*\benableUserWorkload"?: *true\b/m.test(config?.data?.["config.yaml"] ?? ""),
  };
}
