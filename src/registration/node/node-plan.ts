/** A linked Node's labels, annotations and taints: what its sources want, less what has left them, plus everybody else's. */
import { OPENSHIFT_MACHINES } from "../../api/machine-kind.ts";
import { ANNOTATIONS } from "../../api/names.ts";
import { addressesOfType, type Machine, type Node, type Taint } from "../../api/objects.ts";
import { type Fleet, hostOfMachine, stateOfMachine } from "../../fleet/fleet.ts";
import { CONTESTED_TAINT, contestedBy } from "../../host/contest.ts";
import { isSuccessor } from "../../host/cut-off.ts";
import { checkMetal3 } from "../../host/metal3.ts";
import { checkStaleNode } from "../../host/stale-node.ts";
import { isBlocked, isSettled, pinOf, stateOf } from "../../host/state.ts";
import { machineOfNode } from "../machine/link.ts";
import { designNode, type LabelSource, merge, type NodeDesign, taintId } from "./labels.ts";
import { type Owned, ownedKeys, without } from "./owned-keys.ts";

export interface NodeFields {
  readonly metadata: { readonly labels: Record<string, string>; readonly annotations: Record<string, string> };
  readonly spec: { readonly taints: readonly Taint[] };
}

export interface NodePlan {
  readonly machine: Machine;
  readonly design: NodeDesign;
  readonly before: NodeFields;
  readonly after: NodeFields;
}

/** Gives nothing for a Node that must be left as it is. */
export function planNode(node: Node, fleet: Fleet): NodePlan | undefined {
  const linked = machineOfNode(node, fleet);
  const machine = linked ?? unlinkedMachine(node, fleet);
  if (machine === undefined || checkMetal3(node.metadata.name, fleet)) return undefined;
  const design = designFor(node, machine, fleet);
  // Only a link shows that a Node is the new host's.
  const successor = isSuccessor(
    node,
    linked ? stateOfMachine(machine, fleet) : { state: "unlisted" },
    fleet.retirements,
  );
  const { labels = {}, annotations = {} } = node.metadata;
  const before = { metadata: { labels, annotations }, spec: { taints: node.spec?.taints ?? [] } };
  // OpenShift's own components would look for a Machine of their kind under this name.
  const { namespace, name } = machine.metadata;
  const link =
    linked && fleet.machineKind === OPENSHIFT_MACHINES ? { [ANNOTATIONS.machine]: `${namespace}/${name}` } : {};
  return { machine, design, before, after: apply(design, link, before, { ...ownedKeys(node), successor }) };
}

/** A kubelet that reports none of its host's addresses is never linked, but it is given pods all the same. */
function unlinkedMachine(node: Node, fleet: Fleet): Machine | undefined {
  const host = fleet.hostOfNode(node.metadata.name);
  const records = host && fleet.records(host.metadata.name);
  if (records?.machine === undefined) return undefined;
  const [reported, validated] = [addressesOfType(node, "InternalIP"), addressesOfType(records.machine, "InternalIP")];
  // Otherwise the link is on its way, and one write will do for both.
  const isApart = !validated.some((address) => reported.includes(address));
  const isUnclaimed = validated.length === 0 && pinOf(stateOf(records))?.admittedBy === "Adoption";
  return isApart && !isUnclaimed && !checkStaleNode(node, records, reported.length > 0) ? records.machine : undefined;
}

/** A source that is missing or unknown takes nothing away: the loss of a role label could reboot the node. */
export function designFor(node: Node, machine: Machine, fleet: Fleet): NodeDesign {
  const { policy } = fleet;
  const host = hostOfMachine(machine, fleet);
  const state = stateOfMachine(machine, fleet);
  const placement = state.state === "unlisted" ? undefined : fleet.placement(machine.metadata.name);
  const pool = placement && ({ ...placement, kind: "pool", name: `HostPool ${placement.membership.name}` } as const);
  const { own, pooled } = ownedSources(node);

  // GitOps may be re-creating the Host.
  const lacksHost = state.state !== "unlisted" && (host?.status === undefined || !isSettled(state));
  const contest = { kind: "host", name: "its contested identity", taints: [CONTESTED_TAINT] } as const;
  const kept = [
    ...(lacksHost || !policy.exists ? [own] : []),
    ...(contestedBy(state) === undefined ? [] : [contest]),
    // A blocked host leaves its pool, and without its taints it would be given pods.
    ...(!fleet.knowsPools ? [pooled] : isBlocked(state) && !pool ? [{ ...pooled, labels: {} }] : []),
  ];
  return lacksHost ? merge([...kept, pool], node) : designNode({ node, machine, host, pool, policy, kept });
}

/** What Rollcall has set on the Node, apart from a pool's, that nothing but a lost Host or Machine can explain. */
export function unexplained(node: Node, machine: Machine, fleet: Fleet): LabelSource {
  const { own } = ownedSources(node);
  const host = hostOfMachine(machine, fleet);
  const { labels, annotations, taints } = designNode({ node, machine, host, policy: fleet.policy });
  return {
    ...own,
    labels: without(own.labels ?? {}, [...labels.keys()]),
    annotations: without(own.annotations ?? {}, [...annotations.keys()]),
    taints: own.taints?.filter((taint) => !taints.has(taintId(taint))),
  };
}

/** The Node's present values of the keys that Rollcall owns: those from a pool, and the others. */
function ownedSources(node: Node): Record<"own" | "pooled", LabelSource> {
  const owned = ownedKeys(node);
  const sourceOf = (kind: "kept" | "pool"): LabelSource => {
    const has = (keys: readonly string[], key: string) =>
      keys.includes(key) && owned.pool.includes(key) === (kind === "pool");
    const only = (keys: readonly string[], present = {}) =>
      Object.fromEntries(Object.entries<string>(present).filter(([key]) => has(keys, key)));
    return {
      kind,
      name: "the Node itself, and kept while its source is blocked, missing or unknown",
      labels: only(owned.labels, node.metadata.labels),
      annotations: only(owned.annotations, node.metadata.annotations),
      taints: node.spec?.taints?.filter((taint) => has(owned.taints, taintId(taint))),
    };
  };
  return { own: sourceOf("kept"), pooled: sourceOf("pool") };
}

function apply(
  design: NodeDesign,
  link: object,
  { metadata, spec }: NodeFields,
  owned: Owned & { successor: boolean },
): NodeFields {
  // A key that somebody else already set as we want it stays theirs. The Machine's spec is the exception: whoever
  // copied it there, be it the stock nodelink or machine-node-linker, did so on the spec's behalf.
  const ourLabels = [...design.labels].filter(([key, { value, source }]) => {
    if (owned.labels.includes(key) || source.kind === "machine" || !Object.hasOwn(metadata.labels, key)) return true;
    // So does a role label of any value: its presence selects the MachineConfigPool, so its loss could reboot the node.
    return metadata.labels[key] !== value && !key.startsWith("node-role.kubernetes.io/");
  });
  const present = new Map(spec.taints.map((taint) => [taintId(taint), taint]));
  const ourTaints = [...design.taints].filter(([id, { value, source }]) => {
    const theirs = owned.taints.includes(id) ? undefined : present.get(id);
    return theirs === undefined || (source.kind === "machine" && (theirs.value ?? "") === (value.value ?? ""));
  });
  const ourAnnotations = [...design.annotations].filter(
    ([key]) => key !== ANNOTATIONS.owned && key !== ANNOTATIONS.machine,
  );

  const taints = new Map([...present].filter(([id]) => !owned.taints.includes(id) || design.taints.has(id)));
  for (const [id, { value: taint }] of ourTaints) {
    // An equal taint is kept as it is, with the time at which it was added.
    if (!taints.has(id) || (taints.get(id)?.value ?? "") !== (taint.value ?? "")) taints.set(id, taint);
  }
  const pool = [...ourLabels, ...ourTaints].filter(([, { source }]) => source.kind === "pool");
  const record = Object.entries<[string, unknown][]>({
    labels: ourLabels,
    annotations: ourAnnotations,
    taints: ourTaints,
    pool,
  })
    .filter(([, entries]) => entries.length > 0)
    .map(([kind, entries]) => [kind, entries.map(([key]) => key).toSorted((a, b) => (a < b ? -1 : 1))]);
  const marked = [...record, ...(owned.successor ? [["successor", true]] : [])];
  return {
    metadata: {
      labels: {
        ...without(metadata.labels, owned.labels),
        ...Object.fromEntries([...design.labels].map(([key, { value }]) => [key, value])),
      },
      annotations: {
        ...without(metadata.annotations, [...owned.annotations, ANNOTATIONS.owned]),
        ...Object.fromEntries(ourAnnotations.map(([key, { value }]) => [key, value])),
        ...link,
        ...(marked.length > 0 && { [ANNOTATIONS.owned]: JSON.stringify(Object.fromEntries(marked)) }),
      },
    },
    spec: { taints: [...taints.values()] },
  };
}
