/** Reads the BMC of each member of a PowerOff pool, and switches nothing. */
import type { Context } from "../../controller/shared/context.ts";
import { hardwareOf } from "../../host/proofs.ts";
import type { WorkQueue } from "../../kube/work-queue.ts";
import type { RedfishClient } from "../../redfish/client.ts";
import type { Logins } from "../../redfish/logins.ts";
import { powerOf } from "../../redfish/power.ts";
import { inParallel } from "../../runtime/parallel.ts";
import type { BmcCheck } from "../api/fencing.ts";
import { isNews, scheduleChecks, withChecks } from "../fencing/bmc-checks.ts";
import { visitBmc } from "./bmc-visit.ts";
import { changeStatus } from "./status-change.ts";

/** Gives a queue of pools' names. */
export function checkBmcs(ctx: Context, logins: Logins): WorkQueue {
  const { caches, fleet, stopping: signal } = ctx;
  const lookedAt = new Map<string, number>();
  caches.hosts.onChange((before, after) => after ?? lookedAt.delete(before?.metadata.name ?? ""));

  async function check(host: string, last: BmcCheck | undefined): Promise<BmcCheck[]> {
    const work = (client: RedfishClient) => powerOf(client, hardwareOf(fleet.records(host)));
    const found = await visitBmc(ctx, logins, { host, last, work, signal });
    lookedAt.set(host, Date.now());
    return isNews(found, last) ? [found] : [];
  }

  const queue = ctx.queue("bmc-checks", 4, async (name) => {
    const pool = caches.pools.get(name);
    if (pool === undefined || pool.metadata.deletionTimestamp) return queue.forget(name);
    const bmcOf = (host: string) => caches.hosts.get(host)?.spec?.bmc;
    const { due, nextAt } = scheduleChecks({ pool, bmcOf, lookedAt }, new Date());
    const found = await inParallel(due, ({ host, last }) => check(host, last), logins.width);
    await changeStatus(ctx, name, (current) => withChecks(current, found.flat()));
    if (due.length > 0) queue.add(name);
    else if (nextAt !== undefined) queue.addAfter(name, nextAt - Date.now());
  });
  return queue;
}
