import { CONTROLLER_NAME } from "../../api/names.ts";
import { type Manifest, titleOf } from "../../install/manifests/manifest.ts";
import { planInstall } from "../../install/plan/install-plan.ts";
import { planLines } from "../../install/plan/plan-lines.ts";
import type { Kube } from "../../kube/client.ts";
import { confirm, type ConfirmOptions } from "../ui/confirm.ts";
import { print, printLines } from "../ui/terminal.ts";
import { lacksOurEntries, mergeDisruptionPolicy, requirePools, rolloutPlan } from "./agent-rollout.ts";
import { readAssets } from "./assets.ts";
import { reportChanges } from "./change-report.ts";
import { approveRunning, hostEffectLines, hostEffectsOf } from "./host-effects.ts";
import type { InstallOptions } from "./install-options.ts";
import { applyManifest, deleteManifest, driftsOf } from "./installed.ts";
import { surveyOf } from "./survey.ts";

export interface ClusterInstallOptions extends InstallOptions, ConfirmOptions {
  readonly agent?: readonly string[];
  readonly observeOnly?: boolean;
}

export async function install(kube: Kube, options: ClusterInstallOptions): Promise<void> {
  const survey = await surveyOf(kube);
  const plan = planInstall(survey, options, readAssets());
  if (options.agent) await requirePools(kube, options.agent);

  const [present, rollout, effects] = await Promise.all([
    driftsOf(kube, plan.apply),
    rolloutPlan(kube, plan.changedPools),
    hostEffectsOf(kube, survey, plan),
  ]);
  const hasAgents = survey.installed.some(({ kind }) => kind === "MachineConfig");
  const lines = [
    ...planLines(plan, present),
    ...plan.notes,
    ...hostEffectLines(effects),
    ...(hasAgents && rollout.length === 0 && (await lacksOurEntries(kube)) ? [policyDrift(options)] : []),
    ...(rollout.length > 0 ? rollout : ["No node reboots."]),
  ];
  const isHarmless = plan.isHarmless && effects.stillRunning.length === 0;
  if (!(await confirm(lines, { ...options, yes: options.yes || isHarmless }))) return;

  if (options.agent) await mergeDisruptionPolicy(kube);
  const live = new Map(survey.installed.map((object) => [titleOf(object), object]));
  const apply = async (manifests: readonly Manifest[]) => {
    for (const manifest of manifests) await applyManifest(kube, manifest, live.get(titleOf(manifest)));
  };
  await apply(plan.apply.filter(({ kind }) => kind !== "MachineConfig"));
  // This comes before the agents' MachineConfigs, so that it is still to do when an interrupted run is repeated.
  await approveRunning(kube, effects.approved);
  await apply(plan.apply.filter(({ kind }) => kind === "MachineConfig"));
  for (const object of plan.prune) await deleteManifest(kube, object);

  if (options.observeOnly) {
    print("Installed a controller that only observes.");
    printLines(await reportChanges(kube));
    print('Next: "rollcall install" lets it act.');
  } else {
    print(`Installed. Next: oc -n ${plan.namespace} rollout status deployment/${CONTROLLER_NAME} && rollcall doctor`);
  }
}

function policyDrift({ agent }: ClusterInstallOptions): string {
  const remedy = agent ? "This install adds them." : "Any install with --agent adds them.";
  return `The NodeDisruptionPolicy lacks entries of Rollcall's, so a change of the agent would reboot nodes. ${remedy}`;
}
