import { join } from "node:path";
import { InputError } from "../../api/input-error.ts";
import { NAMESPACE } from "../../api/names.ts";
import { abilitiesOf, ALL_ABILITIES, whyNoAgents } from "../../install/manifests/abilities.ts";
import { agentConfig } from "../../install/plan/install-plan.ts";
import { type Stage, stagesOf } from "../../install/plan/installation.ts";
import { AGENT_ISO_KIB, embeddedKiB, renderedFiles } from "../../install/plan/rendered-files.ts";
import { configFor, NO_NETWORKS } from "../../install/site/cluster-networks.ts";
import { DEFAULT_IMAGE, mirrorProblem, mirrorsOfObjects } from "../../install/site/images.ts";
import { DEFAULT_MACHINE_NETWORK, type InstallConfig, readInstallConfig } from "../../install/site/install-config.ts";
import { neverAdmitted } from "../../inventory/inventory.ts";
import { counted } from "../../text/lists.ts";
import { shellWord } from "../../text/shell-word.ts";
import { dig } from "../../text/yaml.ts";
import { loadInventory } from "../ui/inventory-file.ts";
import { print, printLines, remark, warn } from "../ui/terminal.ts";
import { ASSETS } from "./assets.ts";
import type { InstallOptions } from "./install-options.ts";
import { type InstallerDirectory, readInstallerDirectory } from "./installer-directory.ts";
import { replaceRenderedFiles } from "./rendered-folder.ts";

export interface RenderOptions extends InstallOptions {
  readonly dir: string;
  readonly inventory?: string;
  readonly pool?: readonly string[];
  readonly openshiftVersion?: string;
  readonly controllerOnly?: boolean;
}

export async function render(options: RenderOptions): Promise<void> {
  const { dir, image = DEFAULT_IMAGE, nodePath, controllerOnly } = options;
  const directory = await readInstallerDirectory(dir);
  const problems: string[] = [];
  const operatorNetwork = directory.manifests.find(
    (object) => dig(object, "kind") === "Network" && dig(object, "apiVersion") === "operator.openshift.io/v1",
  );
  const source = directory.installConfig;
  const installConfig = source && readInstallConfig(source.document, operatorNetwork, problems);
  const config = configFor(installConfig?.networks ?? NO_NETWORKS, options, problems);

  const mirrors = [...(installConfig?.mirrors ?? []), ...mirrorsOfObjects(directory.manifests)];
  const unserved = options.ignoreMirrors ? undefined : mirrorProblem(image, mirrors);
  if (unserved) problems.push(unserved);

  const version = options.openshiftVersion ?? directory.version;
  const release = version === undefined ? undefined : ({ product: "OpenShift", version } as const);
  const abilities = release ? abilitiesOf(release) : ALL_ABILITIES;
  if (release && !abilities.agents && !controllerOnly) problems.push(`${whyNoAgents(release)}; pass --controller-only`);
  if (problems.length > 0) throw new InputError(`cannot render for ${source?.path ?? dir}`, problems);

  const entries = options.inventory === undefined ? [] : await loadInventory(options.inventory);
  const pools = controllerOnly ? [] : [...new Set(["master", "worker", ...(options.pool ?? [])])];
  const { agent: agentBundle, controller: controllerBundle, templates } = ASSETS;
  const stages = stagesOf({
    namespace: options.namespace ?? NAMESPACE,
    image,
    controllerBundle,
    observeOnly: false,
    hostPools: options.hostPools,
    // The controller alone must install back to Kubernetes 1.24, unless the version is known to have policies.
    abilities: release === undefined ? { ...abilities, agents: !controllerOnly } : abilities,
    config,
    hosts: entries.map(({ host }) => ({ ...host })),
    machineConfigs: pools.map((pool) => agentConfig({ pool, image, nodePath, agentBundle, templates })),
  });
  const folder = join(dir, "openshift");
  const files = renderedFiles(stages);
  const removed = replaceRenderedFiles(folder, files);

  if (source) print(`Read the networks from ${source.path}`);
  print(`Wrote ${counted(files.size, "file")} to ${folder}:`);
  printLines(kindCounts(stages));
  if (removed.length > 0) print(`Removed ${counted(removed.length, "file")} of an earlier run`);
  if (config.machineNetworks?.length === 0) warn([whyAnyAddress(dir, installConfig)]);
  if (directory.isAgentBased) warn(isoWarnings(embeddedKiB(files)));
  warn(neverAdmitted(entries, config.admitBy ?? []));
  if (!controllerOnly && !options.inventory) remark('With no --inventory, each new host waits for "rollcall approve".');
  printLines(nextSteps(dir, directory));
}

function kindCounts(stages: readonly Stage[]): string[] {
  const counts = new Map<string, number>();
  for (const { kind } of stages.flatMap(({ manifests }) => manifests)) counts.set(kind, (counts.get(kind) ?? 0) + 1);
  return [...counts].map(([kind, count]) => `${String(count).padStart(6)} ${kind}`);
}

function whyAnyAddress(dir: string, installConfig: InstallConfig | undefined): string {
  const cause = installConfig
    ? `the machine network ${DEFAULT_MACHINE_NETWORK} is the installer's default, so it is not taken as policy`
    : `${dir} has no install-config.yaml or manifests/cluster-config.yaml`;
  return `${cause}: hosts may claim addresses in any network until you pass --machine-network`;
}

function isoWarnings(sizeKiB: number): string[] {
  if (sizeKiB <= AGENT_ISO_KIB) return [];
  return [
    `these files take about ${sizeKiB} KiB of an agent ISO, which has room for ${AGENT_ISO_KIB}: boot by PXE, ` +
      'or make the ISO without them and run "rollcall install --agent worker --agent master" once the cluster is up',
  ];
}

function nextSteps(dir: string, { installConfig, isAgentBased }: InstallerDirectory): string[] {
  const at = `--dir ${shellWord(dir)}`;
  if (isAgentBased) return [`Next: openshift-install agent create pxe-files ${at}`];
  if (installConfig?.path.endsWith("install-config.yaml")) {
    // The installer may discard an openshift/ that it finds before it has made its own.
    return [`Next: openshift-install create manifests ${at}`, "      and then this command again"];
  }
  if (installConfig) return [`Next: openshift-install create ignition-configs ${at}`];
  return [`Next: commit these files for GitOps, or run openshift-install create ignition-configs ${at}`];
}
