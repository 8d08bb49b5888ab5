/** What `uninstall` does about host pools, whose controller is gone before they are. */
import type { Node } from "../../api/objects.ts";
import { NODES } from "../../api/resources.ts";
import type { Manifest } from "../../install/manifests/manifest.ts";
import { hasStatus, ignoring } from "../../kube/api-error.ts";
import type { Kube } from "../../kube/client.ts";
import { MEMBER_LABELS, STANDBY_TAINT } from "../../pools/api/host-pool.ts";
import { POOLS_NAMESPACE } from "../../pools/api/services.ts";
import { inParallel } from "../../runtime/parallel.ts";

const MAX_ATTEMPTS = 5;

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
  await inParallel(await kube.list(NODES, { labelSelector: MEMBER_LABELS.pool }), (node) => release(kube, node));
}

async function release(kube: Kube, node: Node, attempt = 1): Promise<void> {
  const labels = Object.fromEntries(Object.values(MEMBER_LABELS).map((key) => [key, null]));
  const taints = node.spec?.taints?.filter(({ key }) => key !== STANDBY_TAINT.key);
  try {
    // Conditional, because the taints are written as one list.
    await kube.patch(NODES, node.metadata, { metadata: { labels }, spec: { taints } }).catch(ignoring(404));
  } catch (error) {
    if (!hasStatus(error, 409) || attempt === MAX_ATTEMPTS) throw error;
    const current = await kube.get(NODES, node.metadata);
    if (current !== undefined) await release(kube, current, attempt + 1);
  }
}
