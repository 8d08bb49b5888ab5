/** Carries out what a Host's spec and pin imply: restoring, revoking, mirroring, and clearing for a replacement. */
import { type Host, HOSTS } from "../../api/host.ts";
import { MACHINE_NAMESPACE } from "../../api/names.ts";
import { MACHINES, NODES } from "../../api/resources.ts";
import { annotationChanges, lacksOnlyNodeName, nodeToDelete, pendingRestore } from "../../host/lifecycle.ts";
import { withPin } from "../../host/pin.ts";
import type { Context } from "../shared/context.ts";
import { writeHostStatus } from "../shared/writes.ts";
import { revokeIfInvalid } from "./accounts.ts";

export function reconcileHosts(ctx: Context): void {
  const { caches, hostLock } = ctx;
  const queue = ctx.queue("hosts", 8, (name) => hostLock.run(name, () => settle(ctx, name)));
  for (const cache of [caches.hosts, caches.accounts]) {
    cache.onChange((before, after) => queue.add((after ?? before)?.metadata.name ?? ""));
  }
  caches.machines.onChange((_, after) => {
    const { name = "", namespace } = after?.metadata ?? {};
    if (namespace === MACHINE_NAMESPACE && caches.hosts.get(name) !== undefined) queue.add(name);
  });
}

async function settle(ctx: Context, name: string): Promise<void> {
  const { kube, caches, fleet, recorder } = ctx;
  const host = fleet.host(name);
  const restore = host && pendingRestore(host, fleet.machine(name));
  if (host !== undefined && restore !== undefined) {
    // Either write queues the Host again.
    if (restore.spec) caches.hosts.remember(await kube.patch(HOSTS, host.metadata, { spec: restore.spec }));
    else await writeHostStatus(ctx, host, withPin(host.status, restore.pin));
    const what = restore.pin ? `the pin of ${restore.pin.keyFingerprint}` : Object.keys(restore.spec ?? {}).join(", ");
    return recorder.action(
      { resource: HOSTS, metadata: host.metadata },
      "Restored",
      `restored ${what} from the Machine`,
    );
  }

  await revokeIfInvalid(ctx, name);
  if (host === undefined) return;
  // A newly pinned node name is mirrored with the Host's next status, out of the way of the join.
  if (!lacksOnlyNodeName(fleet.machine(name), host)) await mirrorOntoMachine(ctx, host);
  const node = nodeToDelete(host, fleet);
  if (node !== undefined && (await kube.delete(NODES, node.metadata))) {
    const message = `deleted Node ${node.metadata.name}, for the replacement by ${host.spec?.replacement?.by}`;
    recorder.action({ resource: HOSTS, metadata: host.metadata }, "NodeDeleted", message);
  }
}

export async function mirrorOntoMachine({ kube, caches, fleet }: Context, host: Host): Promise<void> {
  const machine = fleet.machine(host.metadata.name);
  const annotations = machine === undefined ? {} : annotationChanges(host, machine);
  if (machine === undefined || Object.keys(annotations).length === 0) return;
  // Not conditional: these annotations have one writer, and a host that keeps changing its claim must not be able to
  // put off the record of its own block.
  const { name, namespace } = machine.metadata;
  caches.machines.remember(await kube.patch(MACHINES, { name, namespace }, { metadata: { annotations } }));
}
