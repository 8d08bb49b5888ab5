import { type Command, Option } from "commander";
import { DRAIN_TIMEOUT } from "../../operations/defaults.ts";
import { drain } from "../../operations/drain.ts";
import type { Preparation } from "../../operations/operation.ts";
import { durationMs } from "./options.ts";

export interface DrainOptions {
  readonly drain?: boolean;
  readonly drainTimeout: number;
}

export function withDrainOptions(command: Command): Command {
  const timeout = new Option("--drain-timeout <duration>", "how long the pods have to leave").argParser(durationMs);
  return command
    .option("--drain", "first cordon the Node and evict its pods, within their disruption budgets")
    .addOption(timeout.default(DRAIN_TIMEOUT.ms, DRAIN_TIMEOUT.text));
}

export function draining(options: DrainOptions): Preparation[] {
  return options.drain ? [drain(options.drainTimeout)] : [];
}
