import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "../../api/input-error.ts";
import { HOST_MACHINES, type MachineKind, OPENSHIFT_MACHINES } from "../../api/machine-kind.ts";
import { GROUP, NAMESPACE } from "../../api/names.ts";
import { abilitiesOf, ALL_ABILITIES, whyNoAgents } from "../../install/manifests/abilities.ts";
import { agentConfig } from "../../install/plan/install-plan.ts";
import { dayOneLockProblems, powerFencingProblems, stagesOf } from "../../install/plan/installation.ts";
import { renderedFiles } from "../../install/plan/rendered-files.ts";
import { configFor, NO_NETWORKS } from "../../install/site/cluster-networks.ts";
import {
  DEFAULT_IMAGE,
  IMAGE_CONFIGS,
  mirrorProblem,
  mirrorsOfObjects,
  REGISTRY_REMEDY,
  registryProblem,
} from "../../install/site/images.ts";
import { type InstallConfig, readInstallConfig, USUAL_POOLS } from "../../install/site/install-config.ts";
import { approverProblems, machineKindFor } from "../../install/site/machine-choice.ts";
import { neverAdmitted } from "../../inventory/inventory.ts";
import { counted } from "../../text/lists.ts";
import { dig } from "../../text/yaml.ts";
import { loadInventory } from "../ui/inventory-file.ts";
import type { InventoryOptions } from "../ui/inventory-options.ts";
import { print, printLines, remark, warn } from "../ui/terminal.ts";
import { readAssets } from "./assets.ts";
import type { InstallOptions } from "./install-options.ts";
import { type InstallerDirectory, readInstallerDirectory } from "./installer-directory.ts";
import { contentLines, nextSteps, refusedAddresses, siteWarnings } from "./render-report.ts";
import { replaceRenderedFiles } from "./rendered-folder.ts";

export interface RenderOptions extends InstallOptions, InventoryOptions {
  readonly dir: string;
  readonly inventory?: string;
  readonly pool?: readonly string[];
  readonly openshiftVersion?: string;
  readonly controllerOnly?: boolean;
  readonly machineKind?: MachineKind;
}

export async function render(options: RenderOptions): Promise<void> {
  const { dir, image = DEFAULT_IMAGE, nodePath, controllerOnly } = options;
  const directory = await readInstallerDirectory(dir);
  const problems = powerFencingProblems(options.powerFencing, options.hostPools);
  const operatorNetwork = manifestOf(directory, "operator.openshift.io/v1", "Network");
  const source = directory.installConfig;
  const installConfig = source && readInstallConfig(source.document, operatorNetwork, problems);
  const config = {
    ...configFor(installConfig?.networks ?? NO_NETWORKS, options, problems),
    controlPlaneSize: installConfig?.controlPlaneSize,
  };

  const folder = join(dir, "openshift");
  const machines = machinesFor(options, installConfig, folder, problems);
  problems.push(...approverProblems(machines, config.certificates));

  const mirrors = [...(installConfig?.mirrors ?? []), ...mirrorsOfObjects(directory.manifests)];
  const unserved = options.ignoreMirrors ? undefined : mirrorProblem(image, mirrors);
  if (unserved) problems.push(unserved);
  const forbidden = registryProblem(image, manifestOf(directory, IMAGE_CONFIGS.apiVersion, IMAGE_CONFIGS.kind));
  if (forbidden) problems.push(`--image: ${forbidden}: ${REGISTRY_REMEDY}`);

  const version = options.openshiftVersion ?? directory.version;
  const release = version === undefined ? undefined : ({ product: "OpenShift", version } as const);
  const abilities = release ? abilitiesOf(release) : ALL_ABILITIES;
  if (release && !abilities.agents && !controllerOnly) problems.push(`${whyNoAgents(release)}; pass --controller-only`);
  const subject = `cannot render for ${source?.path ?? dir}`;
  if (problems.length > 0) throw new InputError(subject, problems);

  const entries = options.inventory === undefined ? [] : await loadInventory(options.inventory, options);
  const hosts = entries.map(({ host }) => ({ ...host }));
  const isDayOne = source !== undefined || directory.isAgentBased;
  const unlockable = isDayOne ? dayOneLockProblems(config, hosts) : [];
  if (unlockable.length > 0) throw new InputError(subject, unlockable);

  const pools = controllerOnly ? [] : [...new Set([...(installConfig?.pools ?? USUAL_POOLS), ...(options.pool ?? [])])];
  const { agent: agentBundle, controller: controllerBundle, templates } = readAssets();
  const stages = stagesOf({
    namespace: options.namespace ?? NAMESPACE,
    image,
    controllerBundle,
    observeOnly: false,
    hostPools: options.hostPools,
    powerFencing: options.powerFencing,
    // The controller alone must install back to Kubernetes 1.24, unless the version is known to have policies.
    abilities: release === undefined ? { ...abilities, agents: !controllerOnly } : abilities,
    config,
    machines,
    monitoring: options.monitoring || undefined,
    isDayOne,
    hosts,
    machineConfigs: pools.map((pool) => agentConfig({ pool, image, nodePath, agentBundle, templates })),
  });
  const files = renderedFiles(stages);
  const removed = replaceRenderedFiles(folder, files);

  if (source) print(`Read the networks from ${source.path}`);
  print(`Wrote ${counted(files.size, "file")} to ${folder}:`);
  printLines(contentLines(stages, hosts.length, machines));
  if (removed.length > 0) print(`Removed ${counted(removed.length, "file")} of an earlier run`);
  warn(siteWarnings(dir, directory, config));
  warn([...neverAdmitted(entries, config.admitBy ?? []), ...refusedAddresses(entries, config)]);
  if (!controllerOnly && !options.inventory) remark('With no --inventory, each new host waits for "rollcall approve".');
  printLines(nextSteps(dir, directory));
}

/** With no install config to go by, the files of an earlier run hold the choice. */
function machinesFor(
  { machineKind }: RenderOptions,
  installConfig: InstallConfig | undefined,
  folder: string,
  problems: string[],
): MachineKind {
  if (installConfig === undefined) {
    const hadOwn =
      existsSync(folder) && readdirSync(folder).some((name) => name.includes(`_${HOST_MACHINES.plural}.${GROUP}.`));
    return machineKind ?? (hadOwn ? HOST_MACHINES : OPENSHIFT_MACHINES);
  }
  const usual = machineKindFor(installConfig.machineApi);
  if (machineKind === OPENSHIFT_MACHINES && usual !== machineKind) {
    problems.push("--machine-kind: Machine needs platform none or external, and the MachineAPI capability");
  }
  return machineKind ?? usual;
}

function manifestOf({ manifests }: InstallerDirectory, apiVersion: string, kind: string): unknown {
  return manifests.find((object) => dig(object, "kind") === kind && dig(object, "apiVersion") === apiVersion);
}
