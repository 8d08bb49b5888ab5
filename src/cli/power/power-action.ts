import type { Command } from "commander";
import type { Operation } from "../../operations/operation.ts";
import { power, poweringOffFirst, type PowerWishes } from "../../operations/power.ts";
import { BmcError } from "../../redfish/bmc-error.ts";
import { EXIT } from "../../runtime/exit.ts";
import { reportFailure } from "../ui/failure.ts";
import { operate, SomeFailed } from "../ui/operate.ts";
import type { JumpOptions } from "./options.ts";

export function runPower(running: Command, names: readonly string[], wishes: PowerWishes): Promise<void> {
  return operate(running, names, power(wishes)).catch(unlessOnlyLate);
}

export function replaceWithPowerOff(
  running: Command,
  names: readonly string[],
  replacing: Operation,
  { jump }: JumpOptions,
): Promise<void> {
  return operate(running, names, poweringOffFirst(replacing, { jump })).catch(unlessOnlyLate);
}

/** A state that was not reached in time may still come, so that has the exit code of waiting. */
function unlessOnlyLate(error: unknown): void {
  const errors = error instanceof SomeFailed ? error.errors : [error];
  if (!errors.every((each) => each instanceof BmcError && each.reason === "PowerNotReached")) throw error;
  reportFailure(error);
  process.exitCode = EXIT.waiting;
}
