/** Which pool holds a host, and what that gives its Node. */
import type { Host, Placement } from "../../api/host.ts";
import { type HostPool, type Member, MEMBER_LABELS, STANDBY_TAINT } from "../api/host-pool.ts";

const membersByHost = new WeakMap<HostPool, ReadonlyMap<string, Member>>();

/** The pools that are not being deleted. Should two ever list one host, it is the earlier one's. */
export function oldestFirst(pools: Iterable<HostPool>): HostPool[] {
  const rank = ({ metadata }: HostPool) => `${metadata.creationTimestamp} ${metadata.name}`;
  return [...pools].filter(({ metadata }) => !metadata.deletionTimestamp).sort((a, b) => (rank(a) < rank(b) ? -1 : 1));
}

/** A pool with no status may come from a backup or from GitOps, so until it has one the Hosts' copies count. */
export function memberOf(pool: HostPool, name: string, host: Host | undefined): Member | undefined {
  if (pool.status?.members === undefined) {
    const copy = host?.status?.pool;
    return copy?.name === pool.metadata.name ? { host: name, role: copy.role, state: copy.state } : undefined;
  }
  if (!membersByHost.has(pool)) membersByHost.set(pool, new Map(pool.status.members.map((each) => [each.host, each])));
  return membersByHost.get(pool)?.get(name);
}

export function placementOf(name: string, host: Host | undefined, pools: Iterable<HostPool>): Placement | undefined {
  for (const pool of oldestFirst(pools)) {
    const member = memberOf(pool, name, host);
    if (member !== undefined) return place(pool, member);
  }
  return undefined;
}

function place({ metadata: { name }, spec }: HostPool, { role, state }: Member): Placement {
  const { nodeLabels, taints = [] } = spec.roles.find((each) => each.name === role) ?? {};
  return {
    membership: { name, role, state },
    labels: { ...nodeLabels, [MEMBER_LABELS.pool]: name, [MEMBER_LABELS.role]: role, [MEMBER_LABELS.state]: state },
    taints: state === "Standby" ? [...taints, STANDBY_TAINT] : taints,
  };
}
