/** `run`: registers, then stays to follow the host as it changes. */
import { randomInt } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { schedule } from "node-cron";
import type { Log } from "../../src/runtime/log.ts";
import { describeError } from "../../src/runtime/text.ts";
import { discoverFacts } from "../discover/facts.ts";
import type { Disk } from "../host/disk.ts";
import { readKubeletCertificate } from "../host/kubelet-files.ts";
import { followOwnNode } from "./cut-off.ts";
import { needsCertificate, type Registration } from "./join.ts";
import { register, type RegisterOptions } from "./register.ts";

const LOOK_FOR_DRIFT = "*/10 * * * * *";

export async function stayResident(options: RegisterOptions, log: Log): Promise<void> {
  const { disk, signal } = options;
  let last: Registration | undefined;
  let hadCredential = false;
  let isBusy = false;

  async function checkIn(): Promise<void> {
    if (isBusy) return;
    isBusy = true;
    last = await register(options).finally(() => (isBusy = false));
    hadCredential = hasCredential(disk);
  }

  async function lookForDrift(): Promise<void> {
    // Where somebody else approved kubelet's first certificate, filing as the node is what pins its name.
    if (last === undefined || isBusy) return;
    if (options.tpm.hasArrived || hasCredential(disk) !== hadCredential || (await hasDrifted(disk, last)))
      await checkIn();
  }

  await checkIn();
  if (signal.aborted) return;
  const report = (error: unknown) => log.error(describeError(error));
  // A jump of the clock makes node-cron warn of each run that it missed, and those are of no interest.
  const quiet = { logger: { info() {}, debug() {}, warn() {}, error: report } };
  // Each host takes its own time of day, so that a fleet does not check in at once.
  const daily = `${randomInt(60)} ${randomInt(60)} ${randomInt(24)} * * *`;
  const tasks = [
    schedule(LOOK_FOR_DRIFT, () => void lookForDrift().catch(report), quiet),
    schedule(daily, () => void checkIn().catch(report), quiet),
  ];
  await followOwnNode(disk, signal, () => checkIn().catch(report));
  for (const task of tasks) await task.destroy();
}

function hasCredential(disk: Disk): boolean {
  return readKubeletCertificate(disk, "client") !== undefined;
}

async function hasDrifted(disk: Disk, last: Registration): Promise<boolean> {
  const facts = await discoverFacts(disk, last.grant.families);
  // A lost lease is no new address. The claim stands until the host has something better to say.
  const isOnlyLoss = !facts.isComplete && (last.facts.isComplete || facts.addresses.length === 0);
  const { addresses, isComplete, isTemporary, mtu } = last.facts;
  const now = isOnlyLoss ? { ...facts, addresses, isComplete, isTemporary, mtu } : { ...facts, mtu: facts.mtu ?? mtu };
  return !isDeepStrictEqual(now, last.facts) || needsCertificate(disk, last);
}
