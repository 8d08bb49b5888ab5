/** Carries out what a host's state implies: restoring, revoking, keeping its Machine, and clearing for a replacement. */
import { type Host, HOSTS, type HostSpec, type HostStatus } from "../../api/host.ts";
import type { Machine } from "../../api/objects.ts";
import { NODES } from "../../api/resources.ts";
import { isHostMachine } from "../../fleet/fleet.ts";
import { confirmedPin } from "../../host/contest.ts";
import { needsMachine } from "../../host/cut-off.ts";
import { withPin } from "../../host/pin.ts";
import { openReplacement, stateOf } from "../../host/state.ts";
import { copyLacksOnlyNodeName, nodeToDelete, owedRetirements, restoration } from "../../host/upkeep.ts";
import type { Context } from "../shared/context.ts";
import { writeHostStatus } from "../shared/writes.ts";
import { revokeIfInvalid } from "./accounts.ts";
import { completeCopy, copyOntoMachine, ensureMachine } from "./host-machine.ts";
import { recordRetirement } from "./retirements.ts";

export function reconcileHosts(ctx: Context): void {
  const { caches, fleet, hostLock } = ctx;
  const deletedMachines = new Map<string, Machine>();
  const queue = ctx.queue("hosts", 8, async (name) => {
    const deleted = deletedMachines.get(name);
    await hostLock.run(name, () => settle(ctx, name, deleted));
    if (deletedMachines.get(name) === deleted) deletedMachines.delete(name);
  });
  for (const cache of [caches.hosts, caches.accounts]) {
    cache.onChange((before, after) => queue.add((after ?? before)?.metadata.name ?? ""));
  }
  caches.onRetirement((name) => queue.add(name));
  caches.machines.onChange((before, after) => {
    const machine = after ?? before;
    if (machine?.metadata.namespace !== fleet.machineKind.namespace || !isHostMachine(machine, fleet)) return;
    if (after === undefined) deletedMachines.set(machine.metadata.name, machine);
    queue.add(machine.metadata.name);
  });
}

async function settle(ctx: Context, name: string, deletedMachine: Machine | undefined): Promise<void> {
  const { kube, fleet, recorder } = ctx;
  const records = fleet.records(name);
  const { host, machine } = records;
  const state = stateOf(records);
  const restoring = host && restoration(host, state);
  if (host !== undefined && restoring !== undefined) return restore(ctx, host, restoring);

  await revokeIfInvalid(ctx, name);
  if (host === undefined) return completeCopy(ctx, records);
  for (const retirement of owedRetirements(records)) await recordRetirement(ctx, retirement);

  const confirmed = confirmedPin(state);
  if (confirmed !== undefined) {
    await writeHostStatus(ctx, host, withPin(host.status, confirmed));
    return;
  }

  if (machine === undefined && needsMachine(records)) {
    // `rollcall remove` writes the Host before it deletes the Machine. This fails if we have not seen that write yet.
    await kube.patch(HOSTS, host.metadata, {}, { subresource: "status", dryRun: true });
    await ensureMachine(ctx, host, deletedMachine);
  } else if (!copyLacksOnlyNodeName(host, records)) {
    // A newly pinned node name is copied with the Host's next status, out of the way of the join.
    await copyOntoMachine(ctx, host);
  }

  const node = nodeToDelete(records);
  if (node !== undefined && (await kube.delete(NODES, node.metadata))) {
    const message = `deleted Node ${node.metadata.name}, for the replacement by ${openReplacement(state)?.by}`;
    recorder.action({ resource: HOSTS, metadata: host.metadata }, "NodeDeleted", message);
  }
}

/** Either write queues the Host again. */
async function restore(ctx: Context, host: Host, write: { spec: HostSpec } | { status: HostStatus }): Promise<void> {
  if ("spec" in write) ctx.caches.hosts.remember(await ctx.kube.patch(HOSTS, host.metadata, write));
  else await writeHostStatus(ctx, host, write.status);
  const message = `restored its ${"spec" in write ? "block" : "pin"} from the Machine`;
  ctx.recorder.action({ resource: HOSTS, metadata: host.metadata }, "Restored", message);
}
