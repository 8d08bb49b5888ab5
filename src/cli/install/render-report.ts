/** What `render` says once it has written its files. */
import type { ConfigSpec } from "../../api/config.ts";
import { HOST_MACHINES, type MachineKind } from "../../api/machine-kind.ts";
import { CONFIG_NAME } from "../../api/names.ts";
import { policyFrom } from "../../fleet/policy.ts";
import { checkExternalIP, checkInternalIP } from "../../fleet/rules.ts";
import { listedAddresses } from "../../host/claims.ts";
import { servesUnpacking } from "../../install/manifests/packed-hosts.ts";
import type { Stage } from "../../install/plan/installation.ts";
import { DEFAULT_MACHINE_NETWORK } from "../../install/site/install-config.ts";
import { OWN_MACHINES_NOTE } from "../../install/site/machine-choice.ts";
import type { Entry } from "../../inventory/inventory.ts";
import { shellWord } from "../../text/shell-word.ts";
import type { InstallerDirectory } from "./installer-directory.ts";

export function contentLines(stages: readonly Stage[], hostCount: number, machines: MachineKind): string[] {
  const isPacked = stages.some(({ manifests }) => manifests.some(servesUnpacking));
  const packed = `The ${hostCount} Hosts are packed into Secrets, because the installer is slow with many files. The controller creates them from those Secrets.`;
  return [
    ...kindCounts(stages),
    ...(isPacked ? [packed] : []),
    ...(machines === HOST_MACHINES ? [OWN_MACHINES_NOTE] : []),
  ];
}

export function siteWarnings(
  dir: string,
  { installConfig, leftovers }: InstallerDirectory,
  config: ConfigSpec,
): string[] {
  return [
    ...(config.machineNetworks?.length === 0 ? [whyAnyAddress(dir, installConfig !== undefined)] : []),
    ...(leftovers.length > 0 ? [whyStartAgain(dir, leftovers)] : []),
    ...(config.lockNodes && installConfig ? [LOCK_WARNING] : []),
  ];
}

/** One line for each listed address that the policy would refuse, which would keep its host from joining. */
export function refusedAddresses(entries: readonly Entry[], spec: ConfigSpec): string[] {
  const policy = policyFrom({ metadata: { name: CONFIG_NAME }, spec });
  return entries.flatMap(({ place, host }) =>
    listedAddresses(host).flatMap((address) => {
      const refusal = checkExternalIP(address, policy) && checkInternalIP(address, policy);
      return refusal ? `${place}: ${host.metadata.name} will be refused its address: ${refusal.message}` : [];
    }),
  );
}

const LOCK_WARNING =
  "with --lock-nodes, a host that the inventory lacks or misspells cannot register. If that is a master, the install stalls";

function whyStartAgain(dir: string, leftovers: readonly string[]): string {
  return (
    `${dir} holds ${leftovers.join(", ")} of an earlier attempt. The installer would use that attempt's certificates ` +
    "again, and some last only a day: start in an empty directory"
  );
}

function kindCounts(stages: readonly Stage[]): string[] {
  const counts = new Map<string, number>();
  for (const { kind } of stages.flatMap(({ manifests }) => manifests)) counts.set(kind, (counts.get(kind) ?? 0) + 1);
  return [...counts].map(([kind, count]) => `${String(count).padStart(6)} ${kind}`);
}

function whyAnyAddress(dir: string, hasInstallConfig: boolean): string {
  const cause = hasInstallConfig
    ? `no machine network is set (${DEFAULT_MACHINE_NETWORK} is the installer's default, and is not taken as policy)`
    : `${dir} has no install-config.yaml or manifests/cluster-config.yaml`;
  return `${cause}: hosts may claim addresses in any network until you pass --machine-network`;
}

export function nextSteps(dir: string, { installConfig, isAgentBased }: InstallerDirectory): string[] {
  const at = `--dir ${shellWord(dir)}`;
  if (isAgentBased) return [`Next: openshift-install agent create image ${at}`];
  if (installConfig?.isConsumed === false) {
    // The installer may discard an openshift/ that it finds before it has made its own.
    return [`Next: openshift-install create manifests ${at}`, "      and then this command again"];
  }
  if (installConfig) return [`Next: openshift-install create ignition-configs ${at}`];
  return [`Next: commit these files for GitOps, or run openshift-install create ignition-configs ${at}`];
}
