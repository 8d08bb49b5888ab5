/** A linked Node's labels, annotations and taints: what its sources want, less what has left them, plus everybody else's. */
import type { Placement } from "../../api/host.ts";
import { ANNOTATIONS } from "../../api/names.ts";
import type { Machine, Node, Taint } from "../../api/objects.ts";
import { type Fleet, hostOfMachine, isHostMachine } from "../../fleet/fleet.ts";
import { machineOfNode } from "../machine/link.ts";
import { designNode, type LabelSource, MACHINE_SPEC, type NodeDesign, taintId } from "./labels.ts";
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

const POOL = "HostPool ";

export function poolSource(placement: Placement | undefined): LabelSource | undefined {
  return placement && { ...placement, name: `${POOL}${placement.membership.name}` };
}

/** Gives nothing for a Node that must be left as it is. */
export function planNode(node: Node, fleet: Fleet): NodePlan | undefined {
  const machine = machineOfNode(node, fleet);
  if (machine === undefined) return undefined;
  const host = hostOfMachine(machine, fleet);
  const owned = ownedKeys(node);
  const placement = isHostMachine(machine, fleet) ? fleet.placement(machine.metadata.name) : undefined;
  // GitOps may be re-creating the Host, and taking a role label off meanwhile could reboot the node.
  const lacksHost = isHostMachine(machine, fleet) && host?.status === undefined;
  if (lacksHost && (placement !== undefined || owned.pool.length === 0)) return undefined;

  const pool = poolSource(placement);
  const design = lacksHost ? withoutPool(node, owned) : designNode({ node, machine, host, pool, policy: fleet.policy });
  const { labels = {}, annotations = {} } = node.metadata;
  const before = { metadata: { labels, annotations }, spec: { taints: node.spec?.taints ?? [] } };
  return { machine, design, before, after: apply(design, machine, before, owned) };
}

/** All that we own as it is, less the keys of a pool that has given the node's place to another. */
function withoutPool({ metadata, spec }: Node, owned: Owned): NodeDesign {
  const kept = <T>(keys: readonly string[], present: [string, T][]) =>
    new Map(
      present
        .filter(([key]) => keys.includes(key) && !owned.pool.includes(key))
        .map(([key, value]) => [key, { value, source: "the Node, while it has no Host" }]),
    );
  return {
    labels: kept(owned.labels, Object.entries(metadata.labels ?? {})),
    annotations: kept(owned.annotations, Object.entries(metadata.annotations ?? {})),
    taints: kept<Taint>(owned.taints, spec?.taints?.map((taint) => [taintId(taint), taint]) ?? []),
    conflicts: [],
    invalid: [],
  };
}

function apply(design: NodeDesign, machine: Machine, { metadata, spec }: NodeFields, owned: Owned): NodeFields {
  // A key that somebody else already set as we want it stays theirs. The Machine's spec is the exception: whoever
  // copied it there, be it the stock nodelink or machine-node-linker, did so on the spec's behalf.
  const ourLabels = [...design.labels].filter(([key, { value, source }]) => {
    if (owned.labels.includes(key) || source === MACHINE_SPEC || !Object.hasOwn(metadata.labels, key)) return true;
    // So does a role label of any value: its presence selects the MachineConfigPool, so its loss could reboot the node.
    return metadata.labels[key] !== value && !key.startsWith("node-role.kubernetes.io/");
  });
  const present = new Map(spec.taints.map((taint) => [taintId(taint), taint]));
  const ourTaints = [...design.taints].filter(([id, { value, source }]) => {
    const theirs = owned.taints.includes(id) ? undefined : present.get(id);
    return theirs === undefined || (source === MACHINE_SPEC && (theirs.value ?? "") === (value.value ?? ""));
  });
  const ourAnnotations = [...design.annotations].filter(
    ([key]) => key !== ANNOTATIONS.owned && key !== ANNOTATIONS.machine,
  );

  const taints = new Map([...present].filter(([id]) => !owned.taints.includes(id) || design.taints.has(id)));
  for (const [id, { value: taint }] of ourTaints) {
    // An equal taint is kept as it is, with the time at which it was added.
    if (!taints.has(id) || (taints.get(id)?.value ?? "") !== (taint.value ?? "")) taints.set(id, taint);
  }
  const pool = [...ourLabels, ...ourTaints].filter(([, { source }]) => source.startsWith(POOL));
  const record = Object.entries<[string, unknown][]>({
    labels: ourLabels,
    annotations: ourAnnotations,
    taints: ourTaints,
    pool,
  })
    .filter(([, entries]) => entries.length > 0)
    .map(([kind, entries]) => [kind, entries.map(([key]) => key).toSorted((a, b) => (a < b ? -1 : 1))]);
  return {
    metadata: {
      labels: {
        ...without(metadata.labels, owned.labels),
        ...Object.fromEntries([...design.labels].map(([key, { value }]) => [key, value])),
      },
      annotations: {
        ...without(metadata.annotations, [...owned.annotations, ANNOTATIONS.owned]),
        ...Object.fromEntries(ourAnnotations.map(([key, { value }]) => [key, value])),
        [ANNOTATIONS.machine]: `${machine.metadata.namespace}/${machine.metadata.name}`,
        ...(record.length > 0 && { [ANNOTATIONS.owned]: JSON.stringify(Object.fromEntries(record)) }),
      },
    },
    spec: { taints: [...taints.values()] },
  };
}
