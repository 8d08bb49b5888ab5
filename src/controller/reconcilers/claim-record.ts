import type { Machine, MachineStatus } from "../../api/objects.ts";
import { holdingsOf, needsRecord, recordAfter } from "../../host/claims.ts";
import { mergePatch } from "../../kube/merge-patch.ts";
import { claimantOf } from "../../registration/machine/validate.ts";
import type { Context } from "../shared/context.ts";
import { writeHostStatus } from "../shared/writes.ts";
import { copyOntoMachine } from "./host-machine.ts";

/**
 * Records a change of a host's addresses or names before its Machine is given them, so that no crash loses count.
 * Gives nothing if there is nothing to write. Otherwise the Machine must be planned again once the write has ended.
 */
export function recordClaim(
  ctx: Context,
  machine: Machine,
  status: MachineStatus,
  now: Date,
): Promise<void> | undefined {
  const { host, pin } = claimantOf(machine, ctx.fleet);
  const wanted = holdingsOf({ status });
  if (host === undefined || pin === undefined || !needsRecord(wanted, { host, pin, machine })) return undefined;
  const claims = recordAfter(wanted, { host, pin, machine }, now);
  if (pin.claims !== undefined && mergePatch(pin.claims, claims) === undefined) return undefined;
  return ctx.hostLock.run(host.metadata.name, async () => {
    await copyOntoMachine(ctx, await writeHostStatus(ctx, host, { ...host.status, claims }));
  });
}
