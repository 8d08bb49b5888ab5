/** Whether a host is in the control plane. A kubelet can label itself a master, so there are two questions. */
import type { Host } from "../api/host.ts";
import { isControlPlane, type Node } from "../api/objects.ts";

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
