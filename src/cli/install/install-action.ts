import { CONFIGS } from "../../api/config.ts";
import { InputError } from "../../api/input-error.ts";
import { CONFIG_NAME, CONTROLLER_NAME, MACHINE_NAMESPACE } from "../../api/names.ts";
import { platformProblem } from "../../api/platform.ts";
import { CLUSTER_NETWORKS, clusterScoped, INFRASTRUCTURES, MACHINES } from "../../api/resources.ts";
import { releaseOf } from "../../diagnosis/read/release.ts";
import { titleOf } from "../../install/manifests/manifest.ts";
import { MONITORING_API } from "../../install/manifests/monitoring.ts";
import { planInstall, planLines, type Survey } from "../../install/plan/install-plan.ts";
import { MIRROR_KINDS, mirrorsOfObjects } from "../../install/site/images.ts";
import { ignoring } from "../../kube/api-error.ts";
import type { Kube } from "../../kube/client.ts";
import { HOST_POOLS } from "../../pools/api/host-pool.ts";
import { confirm, type ConfirmOptions } from "../ui/confirm.ts";
import { print, printLines } from "../ui/terminal.ts";
import { mergeDisruptionPolicy, requirePools, rolloutPlan } from "./agent-rollout.ts";
import { ASSETS } from "./assets.ts";
import { reportChanges } from "./change-report.ts";
import type { InstallOptions } from "./install-options.ts";
import { applyManifest, deleteManifest, installedObjects, listManifests, servesKind } from "./installed.ts";

export interface ClusterInstallOptions extends InstallOptions, ConfirmOptions {
  readonly agent?: readonly string[];
  readonly observeOnly?: boolean;
  readonly monitoring: boolean;
}

const CLUSTER = { name: "cluster" };

export async function install(kube: Kube, options: ClusterInstallOptions): Promise<void> {
  await requireMachineApi(kube);
  const survey = await surveyOf(kube);
  const plan = planInstall(survey, options, ASSETS);
  if (options.agent) await requirePools(kube, options.agent);

  const rollout = await rolloutPlan(kube, plan.changedPools);
  const lines = [...planLines(plan, survey), ...plan.notes, ...(rollout.length > 0 ? rollout : ["No node reboots."])];
  // A bundle that its successor replaces is no loss.
  const isHarmless = rollout.length === 0 && plan.prune.every(({ kind }) => kind === "ConfigMap");
  if (!(await confirm(lines, { ...options, yes: options.yes || isHarmless }))) return;

  if (options.agent) await mergeDisruptionPolicy(kube);
  const live = new Map(survey.installed.map((object) => [titleOf(object), object]));
  for (const manifest of plan.apply) await applyManifest(kube, manifest, live.get(titleOf(manifest)));
  for (const object of plan.prune) await deleteManifest(kube, object);

  if (options.observeOnly) {
    print("Installed a controller that only observes.");
    printLines(await reportChanges(kube));
    print('Next: "rollcall install" lets it act.');
  } else {
    print(`Installed. Next: oc -n ${plan.namespace} rollout status deployment/${CONTROLLER_NAME} && rollcall doctor`);
  }
}

async function requireMachineApi(kube: Kube): Promise<void> {
  const problem = platformProblem(await kube.get(INFRASTRUCTURES, CLUSTER));
  if (problem) throw new InputError(problem);
  const namespace = await kube.get(clusterScoped("v1", "Namespace"), { name: MACHINE_NAMESPACE });
  if (namespace && (await servesKind(kube, MACHINES.apiVersion, MACHINES.kind))) return;
  throw new InputError(`this cluster has no Machines in ${MACHINE_NAMESPACE}: enable the MachineAPI capability`);
}

async function surveyOf(kube: Kube): Promise<Survey> {
  const [release, installed, config, network, operator, mirrorSets, monitoringKinds, hostPools] = await Promise.all([
    releaseOf(kube),
    installedObjects(kube),
    kube.get(CONFIGS, { name: CONFIG_NAME }),
    kube.get(CLUSTER_NETWORKS, CLUSTER),
    kube.get(clusterScoped("operator.openshift.io/v1", "Network"), CLUSTER),
    Promise.all(
      MIRROR_KINDS.map(({ apiVersion, kind }) =>
        listManifests(kube, clusterScoped(apiVersion, kind, `${kind.toLowerCase().replace(/y$/, "ie")}s`)),
      ),
    ),
    Promise.all(["ServiceMonitor", "PrometheusRule"].map((kind) => servesKind(kube, MONITORING_API, kind))),
    kube.list(HOST_POOLS).catch(ignoring(404)),
  ]);
  return {
    release,
    installed,
    config: config && (config.spec ?? {}),
    networks: { config: network, operator },
    mirrors: mirrorsOfObjects(mirrorSets.flat()),
    hasMonitoring: monitoringKinds.every(Boolean),
    hostPools: hostPools?.map(({ metadata }) => metadata.name),
  };
}
