/** What an operator should know about an install, besides the objects that it changes. */
import type { Prometheus } from "../manifests/monitoring.ts";
import type { PolicyFlags } from "../site/cluster-networks.ts";
import type { Survey, Wishes } from "./survey.ts";

const POLICY_FLAGS = {
  machineNetwork: "--machine-network",
  reservedNetwork: "--reserved-network",
  externalIpNetwork: "--external-ip-network",
  domain: "--domain",
  admitBy: "--admit-by",
  certificates: "--certificates",
  lockNodes: "--lock-nodes",
} as const satisfies Record<keyof PolicyFlags, string>;

const UNSCRAPED =
  "No metric is scraped and no alert fires until the ConfigMap openshift-monitoring/cluster-monitoring-config has " +
  '"enableUserWorkload: true".';

export function configNotes({ config }: Survey, wishes: Wishes): string[] {
  if (config === undefined) {
    return wishes.machineNetwork ? [] : ["With no --machine-network, hosts may claim addresses in any network."];
  }
  const unused = Object.entries(POLICY_FLAGS).flatMap(([key, flag]) => (key in wishes ? [flag] : []));
  if (unused.length === 0) return [];
  return [`Ignoring ${unused.join(", ")}: the RollcallConfig exists. Change it with "oc edit rollcallconfig cluster".`];
}

export function monitoringNotes(survey: Survey, prometheus: Prometheus | undefined): string[] {
  return prometheus === "user" && survey.release.product === "OpenShift" && !survey.monitorsUserWorkloads
    ? [UNSCRAPED]
    : [];
}

/** `behind` are the pools whose MachineConfig differs from ours and is left as it is. */
export function agentNotes(behind: readonly string[], outdated: readonly string[]): string[] {
  return behind.map((pool) =>
    outdated.includes(pool)
      ? `The agent in pool ${pool} is too old for this controller, which will refuse it with AgentOutdated. Its nodes ` +
        `keep running, but no new host of that pool can join. To upgrade it, add --agent ${pool}.`
      : `The agent in pool ${pool} stays as it is: to upgrade it, add --agent ${pool}.`,
  );
}
