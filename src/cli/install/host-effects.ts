/** What an install does to hosts: the running ones that its confirmation approves, and those that it cuts off. */
import { type Host, HOSTS } from "../../api/host.ts";
import { POLICIES } from "../../api/names.ts";
import { readRevocations } from "../../api/revocation.ts";
import type { Fleet } from "../../fleet/fleet.ts";
import { CachedFleet } from "../../fleet/live/cached-fleet.ts";
import { Caches } from "../../fleet/live/caches.ts";
import { recordHistory } from "../../history/record.ts";
import { newHost } from "../../host/copy.ts";
import { isUsableHostName, ownerOf } from "../../host/names.ts";
import { isRetired } from "../../host/retirement.ts";
import type { InstallPlan } from "../../install/plan/install-plan.ts";
import type { Survey } from "../../install/plan/survey.ts";
import { ignoring } from "../../kube/api-error.ts";
import type { Kube } from "../../kube/client.ts";
import { planRevocations } from "../../registration/revocation.ts";
import { inParallel } from "../../runtime/parallel.ts";
import { underHeading } from "../../text/lists.ts";
import { onceServed } from "./installed.ts";

export interface HostEffects {
  /** A Host for each running Node that the inventory lacks. */
  readonly approved: readonly Host[];
  readonly cutOff: readonly string[];
  /** Those of `cutOff` that have a Node. */
  readonly stillRunning: readonly string[];
}

export async function hostEffectsOf(kube: Kube, survey: Survey, plan: InstallPlan): Promise<HostEffects> {
  const isConcerned = (plan.bringsAgents || plan.startsCutOffs) && survey.installed.length > 0;
  if (!isConcerned) return { approved: [], cutOff: [], stillRunning: [] };
  const caches = new Caches(survey.machines);
  // An earlier release lacks some of the kinds.
  await Promise.all(caches.all().map((cache) => cache.load(kube).catch(ignoring(404))));
  const fleet = new CachedFleet(caches);

  const live = readRevocations(caches.revocations.get(POLICIES.revoked));
  const revoked = plan.startsCutOffs ? planRevocations(fleet, live, kube.transport.serverNow()).lists.revoked : [];
  const cutOff = revoked.filter((name) => !live.revoked.includes(name));
  return {
    approved: plan.bringsAgents && fleet.hasInventory ? hostsForUnlisted([...caches.nodes.keys()], fleet) : [],
    cutOff,
    stillRunning: cutOff.filter((name) => fleet.node(name) !== undefined),
  };
}

/** A name under which anything was retired still needs `rollcall approve`. */
function hostsForUnlisted(nodeNames: readonly string[], fleet: Fleet): Host[] {
  return nodeNames.toSorted().flatMap((nodeName) => {
    const name = ownerOf(nodeName, fleet);
    const wasRetired = isRetired(`node:${nodeName}`, fleet.retirements) || isRetired(`host:${name}`, fleet.retirements);
    const isWanted = fleet.state(name).state === "unlisted" && !wasRetired && isUsableHostName(name);
    return isWanted ? [newHost(name, fleet.machine(name))] : [];
  });
}

export function hostEffectLines({ approved, cutOff, stillRunning }: HostEffects): string[] {
  return [
    ...underHeading(
      "No Host lists these running Nodes. Going ahead approves them, so first remove any that is not yours:",
      approved.map(({ metadata }) => metadata.name),
    ),
    ...underHeading(
      "These nodes were blocked, removed or replaced before, and their kubelets will now be cut off:",
      cutOff.map((name) => (stillRunning.includes(name) ? `${name}, whose Node will be deleted` : name)),
    ),
  ];
}

export async function approveRunning(kube: Kube, hosts: readonly Host[]): Promise<void> {
  await inParallel(hosts, async (host) => {
    const created = await kube.create(HOSTS, host).catch(ignoring(409));
    if (created === undefined) return;
    const detail = 'its Node was running when "rollcall install --agent" was confirmed';
    await onceServed(() => recordHistory(kube, { host: host.metadata.name, action: "Approved", detail }));
  });
}
