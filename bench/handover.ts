/** How long no replica works after the leader stops cleanly, and after it crashes. */
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { LEASE, LINKER } from "../test/lab/cluster/paths.ts";
import { type Rollcall, startRollcall } from "../test/lab/cluster/rollcall.ts";
import { eventually } from "../test/lab/support/eventually.ts";
import type { Figure } from "./measure.ts";

const ROUNDS = { SIGTERM: 5, SIGKILL: 2 };
const CLOSELY = { intervalMs: 10, timeoutMs: 60_000 };

export async function benchHandover(): Promise<Figure[]> {
  const lab = await startRollcall();
  let machines = 0;
  async function slowest(signal: keyof typeof ROUNDS): Promise<number> {
    const times: number[] = [];
    while (times.length < ROUNDS[signal]) times.push(await secondsToHandOver(lab, signal, ++machines));
    return Math.max(...times);
  }
  try {
    return [
      { name: `Handover after a clean stop, slowest of ${ROUNDS.SIGTERM}`, value: await slowest("SIGTERM"), unit: "s" },
      { name: `Handover after a crash, slowest of ${ROUNDS.SIGKILL}`, value: await slowest("SIGKILL"), unit: "s" },
    ];
  } finally {
    await lab.stop();
  }
}

/** From the signal until the standby has promoted a new Machine. */
async function secondsToHandOver(lab: Rollcall, signal: NodeJS.Signals, number: number): Promise<number> {
  const leader = lab.controller.process;
  await leader.waitForOutput(/became leader/);
  await lab.startController();
  await sleep(1000);
  // Just after a renewal is the worst time to crash.
  const renewTime = async () => (await lab.admin.get(LEASE)).spec.renewTime;
  const before = await renewTime();
  await eventually(async () => assert.notEqual(await renewTime(), before), CLOSELY);

  const began = performance.now();
  await leader.stop(signal);
  await lab.createMachine(`m${number}`, { [`${LINKER}/internal-ip`]: `10.1.0.${number}` });
  await eventually(async () => assert.equal((await lab.addresses(`m${number}`)).length, 1), CLOSELY);
  return (performance.now() - began) / 1000;
}
