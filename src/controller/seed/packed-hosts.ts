/** Creates the Hosts that day 1 brought packed, and then lets the RollcallConfig take effect. */
import { gunzipSync } from "node:zlib";
import { CONFIGS } from "../../api/config.ts";
import { type Host, HOSTS } from "../../api/host.ts";
import { CONFIG_NAME, NAMESPACE } from "../../api/names.ts";
import { PACKED_HOSTS, PACKED_KEY, PACKS, PACKS_NAME, pendingPacks } from "../../api/packed-hosts.ts";
import { clusterScoped } from "../../api/resources.ts";
import { ignoring } from "../../kube/api-error.ts";
import { inParallel } from "../../runtime/parallel.ts";
import type { Context } from "../shared/context.ts";

const CLUSTER_ROLES = clusterScoped("rbac.authorization.k8s.io/v1", "ClusterRole");

export function reconcilePackedHosts(ctx: Context): void {
  const queue = ctx.queue("packed-hosts", 1, () => unpack(ctx));
  ctx.caches.config.onChange((_, config) => {
    if (pendingPacks(config).length > 0) queue.add(CONFIG_NAME);
  });
}

async function unpack(ctx: Context): Promise<void> {
  const { kube, caches } = ctx;
  const packs = pendingPacks(caches.config.get(CONFIG_NAME));
  if (packs.length === 0) return;
  for (const name of packs) await inParallel(await hostsIn(ctx, name), (host) => create(ctx, host));
  const metadata = { annotations: { [PACKED_HOSTS]: null } };
  caches.config.remember(await kube.patch(CONFIGS, { name: CONFIG_NAME }, { metadata }));
  // Emptied and not deleted, because the installer would create it again.
  await kube.patch(CLUSTER_ROLES, { name: PACKS_NAME }, { rules: [] }).catch(ignoring(404));
}

async function hostsIn({ kube }: Context, name: string): Promise<Host[]> {
  const packed = (await kube.get(PACKS, { namespace: NAMESPACE, name }))?.data?.[PACKED_KEY];
  if (packed === undefined) throw new Error(`the Secret ${NAMESPACE}/${name}, which holds listed Hosts, is missing`);
  return JSON.parse(gunzipSync(Buffer.from(packed, "base64")).toString()) as Host[];
}

/** As the installer would: a Host that exists is left as it is, and a backup's status is written in a second step. */
async function create({ kube, caches }: Context, host: Host): Promise<void> {
  // A conflict means that the cache is behind. The queue tries again.
  const stored = caches.hosts.get(host.metadata.name) ?? caches.hosts.remember(await kube.create(HOSTS, host));
  const lacking = Object.entries(host.status ?? {}).filter(([field]) => !(field in (stored.status ?? {})));
  if (lacking.length === 0) return;
  const patch = { status: Object.fromEntries(lacking) };
  caches.hosts.remember(await kube.patch(HOSTS, { name: host.metadata.name }, patch, { subresource: "status" }));
}
