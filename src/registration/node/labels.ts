/** The labels and taints that a Node should have. Every source is an administrator's; none is the host's. */
import * as v from "valibot";
import { LabelKey, LabelValue, Taint as TaintSchema } from "../../api/fields.ts";
import type { Host } from "../../api/host.ts";
import { isArbiter, isControlPlane, type Machine, type Node, type Taint } from "../../api/objects.ts";
import { quote, type Refusal, refuse } from "../../api/refusal.ts";
import { type BuiltInRole, customRoleLabel, type HostRole, isRole, ROLE_FORMS } from "../../api/role.ts";
import type { Policy } from "../../fleet/policy.ts";
import { isProvedMaster } from "../../host/role.ts";
import { ownedKeys, without } from "./owned-keys.ts";

/** `kept` is the Node itself, for what must stay although no source asks for it now. */
export type SourceKind = "config" | "pool" | "role" | "host" | "machine" | "kept";

export interface LabelSource {
  readonly kind: SourceKind;
  /** As `rollcall explain` shows it. */
  readonly name: string;
  readonly labels?: Readonly<Record<string, string>> | undefined;
  readonly annotations?: Readonly<Record<string, string>> | undefined;
  readonly taints?: readonly Taint[] | undefined;
}

export interface Wanted<T> {
  readonly value: T;
  readonly source: Pick<LabelSource, "kind" | "name">;
}

export interface NodeDesign {
  readonly labels: ReadonlyMap<string, Wanted<string>>;
  readonly annotations: ReadonlyMap<string, Wanted<string>>;
  /** By `taintId`. */
  readonly taints: ReadonlyMap<string, Wanted<Taint>>;
  /** One sentence for each key on which the Machine's spec overrides another source. */
  readonly conflicts: readonly string[];
  /** One sentence for each entry that the API server would refuse, and with it the whole write. */
  readonly invalid: readonly string[];
}

export interface LabelInputs {
  readonly node: Node;
  readonly machine: Machine;
  readonly host: Host | undefined;
  /** What the host's pool gives it, if it is in one. */
  readonly pool?: LabelSource | undefined;
  /** What stays on the Node unless a source above says otherwise. */
  readonly kept?: readonly LabelSource[];
  readonly policy: Pick<Policy, "nodeLabels">;
}

const WORKER = "node-role.kubernetes.io/worker";
const NOT_BALANCED = "node.kubernetes.io/exclude-from-external-load-balancers";

const ROLE_LABELS: Readonly<Record<BuiltInRole, Readonly<Record<string, string>>>> = {
  Worker: { [WORKER]: "" },
  Infra: { "node-role.kubernetes.io/infra": "" },
  APIServer: { "node-role.kubernetes.io/api-server": "" },
  ControlPlane: { "node-role.kubernetes.io/control-plane": "", [NOT_BALANCED]: "" },
  Bastion: {},
};

function roleLabels(role: HostRole): Readonly<Record<string, string>> {
  const custom = customRoleLabel(role);
  return custom === undefined ? ROLE_LABELS[role as BuiltInRole] : { [custom]: "" };
}

export function taintId({ key, effect }: Taint): string {
  return `${key}:${effect}`;
}

export function designNode({ node, machine, host, pool, policy, kept = [] }: LabelInputs): NodeDesign {
  const role = host?.spec?.role;
  if (role !== undefined && !isRole(role)) {
    throw new Error(`Host ${host?.metadata.name} has the role ${quote(role)}: expected one of ${ROLE_FORMS}`);
  }
  if (role === "Bastion") return merge([], node);

  const { metadata, taints } = machine.spec ?? {};
  const aboveTier: (LabelSource | undefined)[] = [
    pool,
    // With the control plane's label, an arbiter would be taken for a node that runs the API server.
    role && !(role === "ControlPlane" && isArbiter(node))
      ? { kind: "role", name: `role ${role}`, labels: roleLabels(role) }
      : undefined,
    { kind: "host", name: "the Host", labels: host?.spec?.nodeLabels, taints: host?.spec?.taints },
    {
      kind: "machine",
      name: "the Machine's spec",
      labels: metadata?.labels,
      annotations: metadata?.annotations,
      taints,
    },
  ];
  // Our own labels are no evidence of what a node is: they may be on their way out.
  const theirs = without(node.metadata.labels ?? {}, ownedKeys(node).labels);
  const tier = tierOf(host, aboveTier, theirs);
  const lowestFirst: (LabelSource | undefined)[] = [
    ...kept,
    tier && { kind: "config", name: `RollcallConfig's nodeLabels.${tier}`, labels: policy.nodeLabels[tier] },
    ...aboveTier,
  ];
  const design = merge(lowestFirst, node);

  // In a three-node cluster the masters carry the routers, and a balancer must reach them.
  const isWorkerToo = design.labels.has(WORKER) || WORKER in theirs;
  if (isWorkerToo && design.labels.get(NOT_BALANCED)?.source.kind === "role") {
    design.labels.delete(NOT_BALANCED);
  }
  return design;
}

/** What keeps a Node from having all that its sources ask for. */
export function labelRefusal({ invalid, conflicts }: NodeDesign): Refusal | undefined {
  const problems = [...invalid, ...conflicts];
  if (problems.length === 0) return undefined;
  return refuse(invalid.length > 0 ? "InvalidLabel" : "LabelConflict", problems.join("; "));
}

function tierOf(
  host: Host | undefined,
  sources: readonly (LabelSource | undefined)[],
  theirs: Readonly<Record<string, string>>,
): "controlPlane" | "worker" | undefined {
  const role = host?.spec?.role;
  if (role !== undefined) return role === "ControlPlane" ? "controlPlane" : "worker";
  const marksControlPlane = (labels = {}) => isControlPlane({ metadata: { name: "", labels } });
  if (sources.some((source) => marksControlPlane(source?.labels))) return "controlPlane";
  if (!marksControlPlane(theirs)) return "worker";
  return isProvedMaster(host, { metadata: { name: "", labels: theirs } }) ? "controlPlane" : undefined;
}

export function merge(
  lowestFirst: readonly (LabelSource | undefined)[],
  node: Node,
): NodeDesign & { readonly labels: Map<string, Wanted<string>> } {
  const labels = new Map<string, Wanted<string>>();
  const annotations = new Map<string, Wanted<string>>();
  const taints = new Map<string, Wanted<Taint>>();
  const conflicts: string[] = [];
  const invalid: string[] = [];

  for (const source of lowestFirst.filter((each) => each !== undefined)) {
    const want = <T extends string | Taint>(wanted: Map<string, Wanted<T>>, key: string, value: T) => {
      const lower = wanted.get(key);
      if (
        source.kind === "machine" &&
        lower !== undefined &&
        lower.source.kind !== "kept" &&
        textOf(lower.value) !== textOf(value)
      ) {
        conflicts.push(
          `${key} is "${textOf(value)}" from ${source.name}, not "${textOf(lower.value)}" from ${lower.source.name}`,
        );
      }
      wanted.set(key, { value, source });
    };
    // A slip in a value must not take away the label or taint that pods were placed by.
    const keep = <T>(wanted: Map<string, Wanted<T>>, key: string, present: T | undefined, entry: string) => {
      invalid.push(`${entry} from ${source.name} is not valid`);
      if (present !== undefined)
        wanted.set(key, {
          value: present,
          source: { kind: "kept", name: `the Node itself, and kept while ${source.name} is not valid` },
        });
    };

    for (const [key, value] of Object.entries(source.labels ?? {})) {
      if (v.is(LabelKey, key) && v.is(LabelValue, value)) want(labels, key, value);
      else {
        const present = new Map(Object.entries(node.metadata.labels ?? {})).get(key);
        keep(labels, key, present, `label ${quote(key)}: ${quote(value)}`);
      }
    }
    for (const [key, value] of Object.entries(source.annotations ?? {})) {
      // Unlike a label's, an annotation's prefix may have capitals.
      const folded = key.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
      if (v.is(LabelKey, folded)) want(annotations, key, value);
      else keep(annotations, key, undefined, `annotation ${quote(key)}`);
    }
    for (const taint of source.taints ?? []) {
      const id = taintId(taint);
      const present = node.spec?.taints?.find((each) => taintId(each) === id);
      if (v.safeParse(TaintSchema, taint, { abortEarly: true }).success) want(taints, id, taint);
      else keep(taints, id, present, `taint ${quote(id)}: ${quote(textOf(taint))}`);
    }
  }
  return { labels, annotations, taints, conflicts, invalid };
}

function textOf(value: string | Taint): string {
  return typeof value === "string" ? value : (value.value ?? "");
}
