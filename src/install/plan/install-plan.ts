/** What `rollcall install` does to a cluster, given what it found there. */
import { isDeepStrictEqual } from "node:util";
import { InputError } from "../../api/input-error.ts";
import { HOST_MACHINES } from "../../api/machine-kind.ts";
import { GROUP, NAMESPACE } from "../../api/names.ts";
import { dig } from "../../text/yaml.ts";
import { abilitiesOf, whyNoAgents } from "../manifests/abilities.ts";
import { outdatedPools } from "../manifests/agent-protocol.ts";
import { POOL_LABEL } from "../manifests/disruption-policy.ts";
import { machineConfig, type MachineConfigOptions } from "../manifests/machine-config.ts";
import { type Manifest, titleOf } from "../manifests/manifest.ts";
import { servesUnpacking } from "../manifests/packed-hosts.ts";
import { configFor, liveNetworks } from "../site/cluster-networks.ts";
import { DEFAULT_IMAGE, mirrorProblem, REGISTRY_REMEDY, registryProblem } from "../site/images.ts";
import { approverProblems, OWN_MACHINES_NOTE } from "../site/machine-choice.ts";
import { agentNotes, configNotes, monitoringNotes } from "./install-notes.ts";
import { powerFencingProblems, stagesOf } from "./installation.ts";
import type { Survey, Wishes } from "./survey.ts";
import { earlierChoices, holdsRevocations, toPrune } from "./upgrade.ts";

export interface Bundles {
  readonly agent: string;
  readonly controller: string;
  readonly templates: MachineConfigOptions["templates"];
}

export interface InstallPlan {
  readonly namespace: string;
  readonly apply: readonly Manifest[];
  readonly prune: readonly Manifest[];
  /** The pools whose nodes get a new or changed MachineConfig. */
  readonly changedPools: readonly string[];
  /** A pool gets the agent for the first time, so its running nodes are about to ask. */
  readonly bringsAgents: boolean;
  /** The controller has not been able to cut hosts off so far, and will be. */
  readonly startsCutOffs: boolean;
  readonly notes: readonly string[];
  /** No node changes, and nothing is deleted but what has served its purpose. */
  readonly isHarmless: boolean;
}

const NODE_PATH = `${GROUP}/node-path`;

export function planInstall(survey: Survey, wishes: Wishes, bundles: Bundles): InstallPlan {
  const { release, installed, networks, machines } = survey;
  const { agent: pools = [], observeOnly = false } = wishes;
  const abilities = abilitiesOf(release);
  const earlier = earlierChoices(installed);
  const namespace = wishes.namespace ?? earlier.namespace ?? NAMESPACE;
  const image = wishes.image ?? earlier.image ?? DEFAULT_IMAGE;
  const hostPools = wishes.hostPools ?? earlier.hostPools;
  const monitoring = (survey.hasMonitoring && (wishes.monitoring ?? earlier.monitoring ?? "user")) || undefined;

  const problems = powerFencingProblems(wishes.powerFencing, hostPools);
  if (hostPools && !abilities.agents) problems.push(`--host-pools: ${whyNoAgents(release)}`);
  if (wishes.hostPools === false && survey.hostPools?.length) {
    problems.push(`--no-host-pools: first release their hosts with "oc delete hostpool ${survey.hostPools.join(" ")}"`);
  }
  if (pools.length > 0 && !abilities.agents) problems.push(`--agent: ${whyNoAgents(release)}`);
  if (pools.length === 0 && wishes.nodePath)
    problems.push("--node-path: it says where the agent finds Node.js, so it needs --agent");
  for (const object of installed.filter(({ metadata }) => metadata.deletionTimestamp)) {
    problems.push(`${titleOf(object)} is still being deleted: run this again once it has gone`);
  }
  const unserved = wishes.ignoreMirrors || image === earlier.image ? undefined : mirrorProblem(image, survey.mirrors);
  if (unserved) problems.push(unserved);
  const forbidden = registryProblem(image, survey.imageConfig);
  if (forbidden) problems.push(`--image: ${forbidden}: ${REGISTRY_REMEDY}`);
  if (wishes.monitoring && !survey.hasMonitoring)
    problems.push("--monitoring: this cluster has no ServiceMonitor kind");
  const config =
    survey.config ?? configFor(liveNetworks(networks.config, networks.operator, problems), wishes, problems);
  problems.push(...approverProblems(machines, config.certificates));
  if (problems.length > 0) throw new InputError("cannot install, so nothing was changed", problems);

  const present = installed.filter(({ kind }) => kind === "MachineConfig");
  const presentFor = (pool: string) => present.find((object) => poolOf(object) === pool);
  function wantedFor(pool: string): Manifest {
    const given = pools.includes(pool) && (wishes.nodePath ?? wishes.image) !== undefined;
    const nodePath = given ? wishes.nodePath : presentFor(pool)?.metadata.annotations?.[NODE_PATH];
    return agentConfig({ pool, image, nodePath, agentBundle: bundles.agent, templates: bundles.templates });
  }
  const differs = (pool: string) =>
    !isDeepStrictEqual(dig(presentFor(pool), "spec", "config"), dig(wantedFor(pool), "spec", "config"));

  const apply = stagesOf({
    namespace,
    image,
    controllerBundle: bundles.controller,
    observeOnly,
    hostPools,
    powerFencing: hostPools && (wishes.powerFencing ?? earlier.powerFencing),
    abilities,
    machines,
    config,
    machineConfigs: pools.map(wantedFor),
    monitoring,
  }).flatMap(({ manifests }) => manifests);

  const behind = present.map(poolOf).filter((pool) => !pools.includes(pool) && differs(pool));
  const prune = toPrune(installed, apply).filter((object) => !(survey.isUnpacking && servesUnpacking(object)));
  // The old bundle's ConfigMap is replaced by the new one, so deleting it does not count as a loss.
  const losses = prune.filter((object) => object.kind !== "ConfigMap" && !servesUnpacking(object));
  const losesRights = observeOnly && losses.some(({ kind }) => kind === "ClusterRoleBinding");
  const notes = [
    ...(losesRights ? ['The controller stops acting: no host can join until the next "rollcall install".'] : []),
    ...(abilities.agents
      ? []
      : [
          `Installing the controller alone, which serves only Machines that something else annotates. ${whyNoAgents(release)}.`,
        ]),
    ...(machines === HOST_MACHINES && earlier.namespace === undefined ? [OWN_MACHINES_NOTE] : []),
    ...configNotes(survey, wishes),
    ...monitoringNotes(survey, monitoring),
    ...agentNotes(behind, outdatedPools(present)),
  ];
  const changedPools = pools.filter(differs);
  const hasCutOffs = installed.some(holdsRevocations) && !earlier.observeOnly;
  return {
    namespace,
    apply,
    prune,
    changedPools,
    bringsAgents: pools.some((pool) => presentFor(pool) === undefined),
    startsCutOffs: abilities.agents && !observeOnly && !hasCutOffs,
    notes,
    isHarmless: changedPools.length + losses.length === 0,
  };
}

/** A MachineConfig that remembers its `--node-path`, so that an upgrade does not fall back to the image. */
export function agentConfig(options: MachineConfigOptions): Manifest {
  const manifest = machineConfig(options);
  if (options.nodePath === undefined) return manifest;
  const annotations = { ...manifest.metadata.annotations, [NODE_PATH]: options.nodePath };
  return { ...manifest, metadata: { ...manifest.metadata, annotations } };
}

export function poolOf(machineConfig: Manifest): string {
  return machineConfig.metadata.labels?.[POOL_LABEL] ?? "";
}
