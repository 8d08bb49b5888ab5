/** Whether a host is in the control plane. A kubelet can label itself a master, so there are two questions. */
import type { Host } from "../api/host.ts";
import { isControlPlane, isReady, type Node } from "../api/objects.ts";
import type { HostRecords } from "./state.ts";

/** For keeping a host out of something, or for taking more care. A node that lies about this only hinders itself. */
export function mayBeMaster(host: Host | undefined, node: Node | undefined): boolean {
  return host?.spec?.role === "ControlPlane" || isControlPlane(node);
}

/** For giving a host something. A Node's own label counts only if the node was in the cluster before it had a pin. */
export function isProvedMaster(host: Host | undefined, node: Node | undefined): boolean {
  const role = host?.spec?.role;
  if (role !== undefined) return role === "ControlPlane";
  return isControlPlane(node) && (host?.status?.admittedBy ?? "Adoption") === "Adoption";
}

/** Says why these hosts may not all leave, if etcd would be left without most of its members Ready. */
export function quorumProblem(
  all: readonly HostRecords[],
  leaving: readonly HostRecords[],
  size: number,
): string | undefined {
  const members = etcdMembers(all, size);
  const names = leaving.map(nameOf).filter((name) => members.some((one) => nameOf(one) === name));
  const staying = members.filter((one) => isReady(one.node) && !names.includes(nameOf(one)));
  const needed = Math.floor(members.length / 2) + 1;
  if (names.length === 0 || staying.length >= needed) return undefined;
  return `without ${names.join(", ")}, ${staying.length} of ${members.length} control-plane nodes would be Ready, and etcd needs ${needed}`;
}

/** The listed masters, and then, up to the control plane's size, the oldest Nodes that have only their label to show. */
function etcdMembers(all: readonly HostRecords[], size: number): HostRecords[] {
  const distinct = [...new Map(all.map((one) => [nameOf(one), one])).values()];
  const listed = distinct.filter(({ host }) => host?.spec?.role === "ControlPlane");
  const labelled = distinct
    .filter(({ host, node }) => host?.spec?.role === undefined && isControlPlane(node))
    .toSorted((a, b) => oldestFirst(a.node, b.node));
  return [...listed, ...labelled.slice(0, Math.max(0, size - listed.length))];
}

/** The order in which Nodes that have only their label to show take the control plane's places. */
export function oldestFirst(a: Node | undefined, b: Node | undefined): number {
  const seniority = (node: Node | undefined) => `${node?.metadata.creationTimestamp} ${node?.metadata.name}`;
  return seniority(a).localeCompare(seniority(b));
}

function nameOf({ host, node }: HostRecords): string | undefined {
  return node?.metadata.name ?? host?.metadata.name;
}
