/** An upgrade from release 0.1.0 that is broken off at a random write, and then carried out one program at a time. */
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { createBmcSecret } from "../bmc/secrets.ts";
import { startProcess } from "../support/processes.ts";
import type { Dice } from "./dice.ts";
import { type Exchange, isWrite } from "./fault-proxy.ts";
import type { Stage } from "./stage.ts";

const INSTALL = ["install", "--power-fencing", "--yes"];

export async function upgrade(stage: Stage, dice: Dice): Promise<void> {
  const { lab, proxies, replicas, fleet, programs, operator, invariants } = stage;
  await operator.until("a host joins under the release", () => assert.ok(fleet.joins > 0));

  const proxy = proxies[1];
  const isByInstall = (exchange: Exchange) => isWrite(exchange) && exchange.url.includes("force=true");
  const writes = dice.between(1, 12);
  const first = startProcess(operator.commandLine(...INSTALL));
  while (first.running && proxy.exchanges.filter(isByInstall).length < writes) await sleep(5);
  await first.stop("SIGKILL");
  await sleep(dice.between(0, 1000));
  await operator.run(...INSTALL);

  programs.upgraded.add("controller");
  for (const replica of dice.shuffle([...replicas.running])) {
    await replicas.replace(replica, "SIGTERM");
    await sleep(dice.between(0, 1000));
  }
  invariants.beginHistory();
  await lab.configure({ rejoin: "SameTPM", admitBy: ["Secret", "Key", "TPM", "Serial"] });
  await createBmcSecret(lab);
  programs.upgraded.add("agent");
  await fleet.restartAgents();
}

/** Cut-offs, TPMs and fencing are newer than the release. */
export function untilUpgraded({ operator, programs }: Stage): Promise<void> {
  return operator.until("the upgrade is done", () => assert.ok(programs.upgraded.has("agent")));
}
