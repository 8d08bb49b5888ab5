import { rm } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { startProcess } from "../support/processes.ts";
import type { Stage } from "./stage.ts";

/** Loses what the agents and the controllers do in `lostMs`. The operator sits that time out, so no command is lost. */
export function restoreEtcd({ lab: { cluster }, invariants, fleet, operator }: Stage, lostMs: number): Promise<void> {
  return operator.whileAway(async () => {
    const rewind = await invariants.mark();
    const backup = await cluster.backUpEtcd();
    await sleep(lostMs);
    const { controllerManager } = cluster.processes;
    await controllerManager!.stop("SIGKILL");
    await rewind(() => cluster.restoreEtcd(backup));
    // OpenShift's procedure restarts the control plane. Rollcall's controllers are left to notice by themselves.
    cluster.processes.controllerManager = startProcess(controllerManager!.argv);
    await fleet.restartAgents();
    await rm(backup, { recursive: true });
  });
}
