/** A host, as a pool sees it. */
import type { Host } from "../../api/host.ts";
import { OUT_OF_SERVICE } from "../../api/names.ts";
import { isReady, type Node } from "../../api/objects.ts";
import { contestedBy } from "../../host/contest.ts";
import { mayBeMaster } from "../../host/role.ts";
import { type HostState, isBeingReplaced, isBlocked, stateOf } from "../../host/state.ts";
import { type PoolRole, type Selector, SPREAD_KEYS } from "../api/host-pool.ts";

export type Health =
  | { readonly state: "up" }
  | {
      readonly state: "down";
      /** As its Node reports it, if it has one. */
      readonly since: string | undefined;
      readonly isUpdating: boolean;
    };

export interface Candidate {
  readonly name: string;
  /** The Host's. A node can write its own, so those choose nothing. */
  readonly labels: Readonly<Record<string, string>>;
  /** Why no pool may hold it, as words that follow "is". */
  readonly barred: string | undefined;
  /** A member keeps its place without this, for as long as its Node is Ready. */
  readonly isJoined: boolean;
  /** It gets no new place, since no pod would land there. It keeps the one that it has: every update cordons it. */
  readonly isCordoned: boolean;
  /** Another key has presented its proof. It is treated as a cordoned host until an operator decides. */
  readonly isContested: boolean;
  /** Its Node has the taint that says that it is off. */
  readonly isOutOfService: boolean;
  readonly nodeUID: string | undefined;
  readonly health: Health;
}

const MCO = "machineconfiguration.openshift.io";

/** `node` is the one linked to the Host's Machine. */
export function candidateOf(host: Host, node: Node | undefined): Candidate {
  const { name, labels = {} } = host.metadata;
  const since = node?.status?.conditions?.find(({ type }) => type === "Ready")?.lastTransitionTime;
  const state = stateOf({ host });
  return {
    name,
    labels,
    barred: whyBarred(host, state, node),
    isJoined: host.status?.phase === "Joined",
    isCordoned: node?.spec?.unschedulable === true,
    isContested: contestedBy(state) !== undefined,
    isOutOfService: isOutOfService(node),
    nodeUID: node?.metadata.uid,
    health: isReady(node) ? { state: "up" } : { state: "down", since, isUpdating: isUpdating(node) },
  };
}

export function isOutOfService(node: Node | undefined): boolean {
  return node?.spec?.taints?.some(({ key }) => key === OUT_OF_SERVICE) ?? false;
}

function whyBarred(host: Host, state: HostState, node: Node | undefined): string | undefined {
  const { spec } = host;
  if (isBlocked(state)) return "blocked";
  if (isBeingReplaced(state)) return "being replaced";
  if (host.status?.managedBy !== undefined) return `managed by ${host.status.managedBy}`;
  if (mayBeMaster(host, node)) return "in the control plane";
  return spec?.role === "Bastion" ? "a bastion" : undefined;
}

/** The node can write these annotations too, so they only ever choose between two bounded delays. */
function isUpdating(node: Node | undefined): boolean {
  const state = node?.metadata.annotations?.[`${MCO}/state`];
  return state === "Working" || state === "Rebooting";
}

export function topologyKeyOf({ topologyKey, spreadTopology }: PoolRole): string | undefined {
  return topologyKey ?? (spreadTopology && SPREAD_KEYS[spreadTopology]);
}

/** With no topology, each host is a domain of its own. An empty label names no rack. */
export function domainOf(role: PoolRole, { name, labels }: Candidate): string | undefined {
  const key = topologyKeyOf(role);
  return key === undefined ? name : labelOf(labels, key) || undefined;
}

export function matches({ matchLabels = {}, matchExpressions = [] }: Selector, { labels }: Candidate): boolean {
  for (const key in matchLabels) if (labelOf(labels, key) !== matchLabels[key]) return false;
  return matchExpressions.every(({ key, operator, values }) => {
    const value = labelOf(labels, key);
    const holds = value !== undefined && (!values?.length || values.includes(value));
    return holds === (operator === "In" || operator === "Exists");
  });
}

function labelOf(labels: Candidate["labels"], key: string): string | undefined {
  return Object.hasOwn(labels, key) ? labels[key] : undefined;
}
