/** Makes a Retirement for whatever a command has left in a Host's spec, or release 0.1.0 has left anywhere. */
import { type Retirement, RETIREMENTS } from "../../api/retirement.ts";
import { dated } from "../../host/retirement.ts";
import { ignoring } from "../../kube/api-error.ts";
import type { Context } from "../shared/context.ts";

export function reconcileRetirements(ctx: Context): void {
  const { unrecorded, retirements } = ctx.caches;
  const queue = ctx.queue("retirements", 4, async (name) => {
    const [retirement] = unrecorded.find("name", name);
    if (retirement !== undefined) await recordRetirement(ctx, retirement);
  });
  unrecorded.onChange((_, after) => after && queue.add(after.metadata.name));
  // A record that is deleted while its source still lists it comes back.
  retirements.onChange((before, after) => after ?? queue.add(before?.metadata.name ?? ""));
}

export async function recordRetirement({ kube, caches, fleet }: Context, retirement: Retirement): Promise<void> {
  if (fleet.retirements.isRecorded(retirement.metadata.name)) return;
  const written = await kube.create(RETIREMENTS, dated(retirement, kube.transport.serverNow())).catch(ignoring(409));
  if (written !== undefined) caches.retirements.remember(written);
}
