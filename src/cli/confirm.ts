import { createInterface } from "node:readline/promises";
import type { Command } from "commander";
import { InputError } from "../api/input-error.ts";
import { printLines } from "./terminal.ts";

export interface ConfirmOptions {
  readonly dryRun?: boolean;
  readonly yes?: boolean;
}

export function withConfirmOptions(command: Command): Command {
  return command.option("--dry-run", "show the plan and change nothing").option("-y, --yes", "do not ask");
}

/** Shows the plan and resolves with whether to carry it out: never in a dry run. A "no" is thrown, as a failure. */
export async function confirm(plan: readonly string[], { dryRun, yes }: ConfirmOptions): Promise<boolean> {
  printLines(plan);
  if (dryRun) return false;
  if (yes || (await ask("Go ahead?"))) return true;
  throw new Error("cancelled: nothing was changed");
}

export async function ask(question: string): Promise<boolean> {
  if (!process.stdin.isTTY) throw new InputError("there is no terminal to ask on: pass --yes to go ahead");
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  try {
    // Ctrl-C and Ctrl-D reject the question, and mean no.
    return /^y(es)?$/i.test((await terminal.question(`${question} [y/N] `).catch(() => "")).trim());
  } finally {
    terminal.close();
  }
}
