/** The members of a pool to which a service or a balancer sends its traffic. */
import type { Machine } from "../api/objects.ts";
import { parseNetwork } from "../net/network.ts";
import type { HostPool, Member } from "../pools/api/host-pool.ts";
import { type PoolProblem, poolProblem } from "../pools/api/reasons.ts";
import { someOf } from "../text/lists.ts";
import { type Endpoint, endpointOf } from "./endpoint.ts";

export interface Members {
  readonly pool: HostPool;
  readonly members: readonly Member[];
  machine(host: string): Machine | undefined;
}

export interface Targets {
  readonly ok: true;
  readonly endpoints: readonly Endpoint[];
  /** Names the members that are left out. */
  readonly warning: PoolProblem | undefined;
}

/** A role's active members or, with no role, all members. */
export function targetsOf(
  { role, network: cidr }: { readonly role?: string | undefined; readonly network?: string | undefined },
  inputs: Members,
): Targets | PoolProblem {
  if (role !== undefined && !inputs.pool.spec.roles.some(({ name }) => name === role)) {
    return poolProblem("InvalidService", `the pool has no role ${role}`);
  }
  const network = cidr === undefined ? undefined : parseNetwork(cidr);
  if (cidr !== undefined && network === undefined) return poolProblem("InvalidService", `${cidr} is not a network`);

  const found = inputs.members
    .filter((member) => role === undefined || (member.role === role && member.state === "Active"))
    .map(({ host }) => ({ host, endpoint: endpointOf(host, inputs.machine(host), network) }));
  const endpoints = found.flatMap(({ endpoint }) => endpoint ?? []);
  const lacking = found.filter(({ endpoint }) => endpoint === undefined).map(({ host }) => host);
  if (lacking.length === 0) return { ok: true, endpoints, warning: undefined };
  const warning = poolProblem("NoAddressInNetwork", `no address in ${cidr ?? "any network"} for ${someOf(lacking)}`);
  // A network that holds no member at all is probably a typing error, and must not empty a balancer that works.
  return endpoints.length === 0 ? warning : { ok: true, endpoints, warning };
}
