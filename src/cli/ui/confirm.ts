import { createInterface } from "node:readline/promises";
import type { Command } from "commander";
import { InputError } from "../../api/input-error.ts";
import { printLines, remark } from "./terminal.ts";

export interface ConfirmOptions {
  readonly dryRun?: boolean;
  readonly yes?: boolean;
}

export function withConfirmOptions(command: Command): Command {
  return command.option("--dry-run", "show the plan and change nothing").option("-y, --yes", "go ahead without asking");
}

/** Shows the plan and resolves with whether to carry it out: never in a dry run. A "no" is thrown, as a failure. */
export async function confirm(plan: readonly string[], { dryRun, yes }: ConfirmOptions): Promise<boolean> {
  printLines(plan);
  if (dryRun) return false;
  if (yes) return true;
  // Nobody can agree to a plan that went into a file.
  if (process.stdin.isTTY && !process.stdout.isTTY) for (const line of plan) remark(line);
  if (await ask("Go ahead?")) return true;
  throw new Error("cancelled: nothing was changed");
}

/** Resolves with undefined if there is no answer: after Ctrl-C or Ctrl-D, or once the signal aborts. */
export async function ask(question: string, signal?: AbortSignal): Promise<boolean | undefined> {
  if (!process.stdin.isTTY) throw new InputError("there is no terminal to ask on: pass --yes to go ahead");
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  try {
    // On Node 20 a question stays unsettled when Ctrl-C or Ctrl-D closes the terminal.
    const closed = new Promise<undefined>((resolve) => terminal.once("close", () => resolve(undefined)));
    const answer = await Promise.race([
      terminal.question(`${question} [y/N] `, { signal }).catch(() => undefined),
      closed,
    ]);
    if (answer !== undefined) return /^y(es)?$/i.test(answer.trim());
    if (!signal?.aborted) remark("");
    return undefined;
  } finally {
    terminal.close();
  }
}
