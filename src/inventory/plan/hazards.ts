/** What a change would do to a running node or an admitted host. Somebody has to agree to each of these. */
import { isDeepStrictEqual } from "node:util";
import type { RollcallConfig } from "../../api/config.ts";
import type { Match, Placement } from "../../api/host.ts";
import type { Node } from "../../api/objects.ts";
import { expectedMatch, identityOf } from "../../host/proofs.ts";
import { type HostRecords, knownPin, stateOf } from "../../host/state.ts";
import type { HostPool, PoolRole } from "../../pools/api/host-pool.ts";
import { candidateOf, domainOf, matches } from "../../pools/schedule/candidate.ts";
import { placementOf } from "../../pools/schedule/placement.ts";
import { designNode, type NodeDesign, taintId } from "../../registration/node/labels.ts";
import { ownedKeys } from "../../registration/node/owned-keys.ts";
import { listedIdentity } from "../identities.ts";

export interface Hazard {
  readonly host: string;
  readonly kind: "role" | "label" | "taint" | "pool" | "identity";
  /** What happens, as words that follow the Host's name. */
  readonly effect: string;
}

/** One host's records and what else shapes its Node, before or after the change. */
export interface Situation extends HostRecords {
  readonly config: RollcallConfig | undefined;
  readonly pools: readonly HostPool[];
}

type Finding = Omit<Hazard, "host">;

const ROLE_PREFIX = "node-role.kubernetes.io/";

export function hazardsOf(name: string, before: Situation, after: Situation): Hazard[] {
  const { node } = before;
  const onNode = node ? [...toNode(name, node, before, after), ...inPools(name, node, before, after)] : [];
  return [...toIdentity(before, after), ...onNode].map((finding) => ({ host: name, ...finding }));
}

function toIdentity(before: Situation, after: Situation): Finding[] {
  const pin = knownPin(stateOf(before));
  if (pin === undefined) return [];
  if (knownPin(stateOf(after)) === undefined) return [{ kind: "identity", effect: "has its pinned key retired" }];
  if (before.host === undefined) return [];
  const [old, planned] = [expectedMatch(before), expectedMatch(after)];
  const presented = { ...identityOf(before), keyFingerprint: pin.keyFingerprint, tpm: pin.tpm };
  // Writing down what the host has already shown changes nothing about who it is.
  const changed = (Object.keys({ ...old, ...planned }) as (keyof Match)[]).filter(
    (field) => planned[field] !== old[field] && planned[field] !== (old[field] ?? presented[field]),
  );
  const [listed, toList] = [before.host, after.host].map((host) => host && listedIdentity(host).address);
  const isDropped = (address: string) => toList !== undefined && !toList.includes(address);
  const dropped = isDeepStrictEqual(listed, toList) ? [] : (before.host.status?.addresses?.filter(isDropped) ?? []);
  if (dropped.length > 0)
    return [...identityChange(changed), { kind: "identity", effect: `may no longer use ${dropped.join(", ")}` }];
  return identityChange(changed);
}

function identityChange(changed: readonly string[]): Finding[] {
  return changed.length > 0
    ? [{ kind: "identity", effect: `is pinned, and its ${changed.join(" and ")} changes` }]
    : [];
}

function designOf(name: string, node: Node, situation: Situation, placement?: Placement): NodeDesign {
  const { host, machine = { metadata: { name } }, config, pools } = situation;
  const place = placement ?? placementOf(name, host, pools);
  const pool = place && ({ ...place, kind: "pool", name: place.membership.name } as const);
  const { controlPlane = {}, worker = {} } = config?.spec?.nodeLabels ?? {};
  const nodeLabels = { controlPlane, worker };
  return designNode({ node, machine, host, pool, policy: { nodeLabels } });
}

function toNode(name: string, node: Node, before: Situation, after: Situation): Finding[] {
  const [old, planned] = [designOf(name, node, before), designOf(name, node, after)];
  const [oldRole, role] = [before.host?.spec?.role, after.host?.spec?.role];
  // While a Host or the policy is absent, a Node keeps what they gave it.
  const wasKept = before.host === undefined || (before.config === undefined && after.config !== undefined);
  const owned = ownedKeys(node);
  const lost = (kind: "labels" | "taints", present: readonly string[]) =>
    present.filter((key) => owned[kind].includes(key) && (wasKept || old[kind].has(key)) && !planned[kind].has(key));
  return [
    ...(oldRole !== undefined && oldRole !== role
      ? [{ kind: "role", effect: `is running as ${oldRole}, and another role can reboot it` } as const]
      : []),
    ...lost("labels", Object.keys(node.metadata.labels ?? {})).map((key): Finding => ({
      kind: "label",
      effect: `loses the label ${key} from its Node`,
    })),
    ...lost("taints", node.spec?.taints?.map(taintId) ?? []).map((id): Finding => ({
      kind: "taint",
      effect: `loses the taint ${id} from its Node`,
    })),
    ...gains(node, old, planned),
  ];
}

/** The labels and taints that are new in the design, and that the Node would notice. */
function gains(node: Node, old: NodeDesign, planned: NodeDesign): Finding[] {
  const labels = new Map(Object.entries(node.metadata.labels ?? {}));
  const taints = new Map(node.spec?.taints?.map((taint) => [taintId(taint), taint.value ?? ""]));
  const found: Finding[] = [];
  for (const [key, { value }] of planned.labels) {
    if (value === old.labels.get(key)?.value || value === labels.get(key)) continue;
    if (labels.has(key)) {
      found.push({
        kind: "label",
        effect: `has its Node's label ${key} changed from "${labels.get(key)}" to "${value}"`,
      });
    } else if (key.startsWith(ROLE_PREFIX)) {
      found.push({ kind: "role", effect: `gets the role label ${key}, which can reboot it` });
    }
  }
  for (const [id, wanted] of planned.taints) {
    const [value, earlier] = [wanted.value.value ?? "", old.taints.get(id)?.value];
    if ((earlier && value === (earlier.value ?? "")) || value === taints.get(id)) continue;
    if (wanted.value.effect === "NoExecute") {
      found.push({ kind: "taint", effect: `gets the taint ${id}, which evicts its pods` });
    } else if (taints.has(id)) {
      found.push({ kind: "taint", effect: `has the value of its Node's taint ${id} changed` });
    }
  }
  return found;
}

/** Pools choose by a Host's own labels, so a new rack can take a pool's labels off a Node, or bring a pool's taints. */
function inPools(name: string, node: Node, before: Situation, after: Situation): Finding[] {
  const domainIn = (role: PoolRole, { host }: Situation) => {
    const candidate = host && candidateOf(host, node);
    return candidate && !candidate.barred && matches(role.selector, candidate) ? domainOf(role, candidate) : undefined;
  };
  const held = placementOf(name, after.host, after.pools)?.membership;
  return after.pools.flatMap((pool) =>
    pool.spec.roles.flatMap((role): Finding[] => {
      const [old, planned] = [before.pools.includes(pool) ? domainIn(role, before) : undefined, domainIn(role, after)];
      const place = `${role.name} in the HostPool ${pool.metadata.name}`;
      if (held?.name === pool.metadata.name && held.role === role.name) {
        const mayLeave =
          planned === undefined ? old !== undefined || !before.host : old !== undefined && old !== planned;
        return mayLeave ? [{ kind: "pool", effect: `may lose its place as ${place}` }] : [];
      }
      // A pool that is restored with its members has no vacancy to fill.
      const isRestored = !before.pools.includes(pool) && pool.status?.members !== undefined;
      if (held !== undefined || isRestored || old !== undefined || planned === undefined) return [];
      const membership = { name: pool.metadata.name, role: role.name, state: "Active" } as const;
      const member = designOf(name, node, after, {
        membership,
        labels: role.nodeLabels ?? {},
        taints: role.taints ?? [],
      });
      return gains(node, designOf(name, node, after), member).map(({ effect }) => ({
        kind: "pool",
        effect: `may be chosen as ${place}, and then ${effect}`,
      }));
    }),
  );
}
