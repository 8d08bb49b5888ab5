/** The labels and taints that a Node should have. Every source is an administrator's; none is the host's. */
import type { Host, HostRole } from "../api/host.ts";
import { isControlPlane, type Machine, type Node, type Taint } from "../api/objects.ts";
import type { Policy } from "./policy.ts";

export interface LabelSource {
  /** As `rollcall explain` shows it. */
  readonly name: string;
  readonly labels?: Readonly<Record<string, string>> | undefined;
  readonly taints?: readonly Taint[] | undefined;
}

export interface Wanted<T> {
  readonly value: T;
  readonly source: string;
}

export interface NodeDesign {
  readonly labels: ReadonlyMap<string, Wanted<string>>;
  /** By `taintId`. */
  readonly taints: ReadonlyMap<string, Wanted<Taint>>;
  /** One sentence for each key on which the Machine's spec overrides another source. */
  readonly conflicts: readonly string[];
}

export interface LabelInputs {
  readonly node: Node;
  readonly machine: Machine;
  readonly host: Host | undefined;
  /** What the host's pool gives it, if it is in one. */
  readonly pool?: LabelSource | undefined;
  readonly policy: Pick<Policy, "nodeLabels">;
}

export const MACHINE_SPEC = "the Machine's spec";

const WORKER = "node-role.kubernetes.io/worker";
const NOT_BALANCED = "node.kubernetes.io/exclude-from-external-load-balancers";

const ROLE_LABELS: Readonly<Record<HostRole, Readonly<Record<string, string>>>> = {
  Worker: { [WORKER]: "" },
  Infra: { "node-role.kubernetes.io/infra": "" },
  APIServer: { "node-role.kubernetes.io/api-server": "" },
  ControlPlane: { "node-role.kubernetes.io/control-plane": "", [NOT_BALANCED]: "" },
  Bastion: {},
};

export function taintId({ key, effect }: Taint): string {
  return `${key}:${effect}`;
}

export function designNode({ node, machine, host, pool, policy }: LabelInputs): NodeDesign {
  const role = host?.spec?.role;
  const tier = tierOf(node, host);
  const lowestFirst: (LabelSource | undefined)[] = [
    tier && { name: `RollcallConfig's nodeLabels.${tier}`, labels: policy.nodeLabels[tier] },
    pool,
    role && { name: `role ${role}`, labels: ROLE_LABELS[role] },
    { name: "the Host", labels: host?.spec?.nodeLabels, taints: host?.spec?.taints },
    { name: MACHINE_SPEC, labels: machine.spec?.metadata?.labels, taints: machine.spec?.taints },
  ];

  const labels = new Map<string, Wanted<string>>();
  const taints = new Map<string, Wanted<Taint>>();
  const conflicts: string[] = [];
  for (const source of role === "Bastion" ? [] : lowestFirst.filter((given) => given !== undefined)) {
    const want = <T>(wanted: Map<string, Wanted<T>>, key: string, value: T, text: (value: T) => string) => {
      const lower = wanted.get(key);
      if (source.name === MACHINE_SPEC && lower !== undefined && text(lower.value) !== text(value)) {
        conflicts.push(
          `${key} is "${text(value)}" from ${MACHINE_SPEC}, not "${text(lower.value)}" from ${lower.source}`,
        );
      }
      wanted.set(key, { value, source: source.name });
    };
    for (const [key, value] of Object.entries(source.labels ?? {})) want(labels, key, value, String);
    for (const taint of source.taints ?? []) want(taints, taintId(taint), taint, ({ value }) => value ?? "");
  }

  // In a three-node cluster the masters carry the routers, and a balancer must reach them.
  const isWorkerToo = labels.has(WORKER) || WORKER in (node.metadata.labels ?? {});
  if (isWorkerToo && labels.get(NOT_BALANCED)?.source === "role ControlPlane") labels.delete(NOT_BALANCED);
  return { labels, taints, conflicts };
}

/** A kubelet can label itself a master. That counts only for a node that was in the cluster before Rollcall knew it. */
function tierOf(node: Node, host: Host | undefined): "controlPlane" | "worker" | undefined {
  const role = host?.spec?.role;
  if (role !== undefined) return role === "ControlPlane" ? "controlPlane" : "worker";
  if (!isControlPlane(node)) return "worker";
  const admittedBy = host?.status?.admittedBy;
  return admittedBy === undefined || admittedBy === "Adoption" ? "controlPlane" : undefined;
}
