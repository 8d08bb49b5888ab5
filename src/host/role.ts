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
export function quorumProblem(all: readonly HostRecords[], leaving: readonly HostRecords[]): string | undefined {
  const nameOf = ({ host, node }: HostRecords) => node?.metadata.name ?? host?.metadata.name;
  const members = new Map(all.filter(({ host, node }) => isProvedMaster(host, node)).map((one) => [nameOf(one), one]));
  const names = leaving.map(nameOf);
  const staying = [...members].filter(([name, { node }]) => isReady(node) && !names.includes(name));
  const needed = Math.floor(members.size / 2) + 1;
  if (staying.length >= needed) return undefined;
  return `without ${names.join(", ")}, ${staying.length} of ${members.size} control-plane nodes would be Ready, and etcd needs ${needed}`;
}
