/** What `uninstall` does about host pools, whose controller is gone before they are. */
import { NODES } from "../../api/resources.ts";
import type { Manifest } from "../../install/manifests/manifest.ts";
import { ignoring } from "../../kube/api-error.ts";
import type { Kube } from "../../kube/client.ts";
import { retryOnConflict } from "../../kube/retry.ts";
import { MEMBER_LABELS, STANDBY_TAINT } from "../../pools/api/host-pool.ts";
import { POOLS_NAMESPACE } from "../../pools/api/services.ts";
import { inParallel } from "../../runtime/parallel.ts";

function hasPools(installed: readonly Manifest[]): boolean {
  return installed.some(({ kind, metadata }) => kind === "Namespace" && metadata.name === POOLS_NAMESPACE);
}

export function poolRemovalPlan(installed: readonly Manifest[]): string[] {
  if (!hasPools(installed)) return [];
  return [
    `Every HostPool goes too, with its services and all Secrets in ${POOLS_NAMESPACE}.`,
    "Members lose the standby taint and their pool, role and state labels. They keep their role's labels and taints.",
  ];
}

/** Otherwise a standby would stay tainted for ever. */
export async function releaseMembers(kube: Kube, installed: readonly Manifest[]): Promise<void> {
  if (!hasPools(installed)) return;
  const members = await kube.list(NODES, { labelSelector: MEMBER_LABELS.pool });
  await inParallel(members, ({ metadata }) => retryOnConflict(() => release(kube, metadata.name)));
}

async function release(kube: Kube, name: string): Promise<void> {
  const node = await kube.get(NODES, { name });
  if (node === undefined) return;
  const labels = Object.fromEntries(Object.values(MEMBER_LABELS).map((key) => [key, null]));
  const taints = node.spec?.taints?.filter(({ key }) => key !== STANDBY_TAINT.key);
  // Conditional, because the taints are written as one list.
  await kube.patch(NODES, node.metadata, { metadata: { labels }, spec: { taints } }).catch(ignoring(404));
}
