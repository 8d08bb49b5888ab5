import { CommanderError } from "commander";
import { InputError } from "../../api/input-error.ts";
import { ApiError, hasStatus, UnreachableError } from "../../kube/api-error.ts";
import { EXIT, SettingError } from "../../runtime/exit.ts";
import { describeError } from "../../runtime/text.ts";
import { remark } from "./terminal.ts";

/** Prints what ended a command, once and with its remedy, and gives the exit code. */
export function reportFailure(error: unknown): number {
  // Commander has printed its own message, or the help.
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.done : EXIT.usage;
  const remedy = remedyFor(error);
  const cause = isAbsentKind(error) ? "this cluster lacks a resource that the command needs" : describeError(error);
  remark(`error: ${cause}${remedy ? `; ${remedy}` : ""}`);
  if (error instanceof InputError) for (const problem of error.problems) remark(`  ${problem}`);
  if (process.env["ROLLCALL_DEBUG"]) console.error(error);
  return error instanceof InputError || error instanceof SettingError ? EXIT.usage : EXIT.failed;
}

function remedyFor(error: unknown): string | undefined {
  if (!(error instanceof Error)) return undefined;
  if (error instanceof UnreachableError) return "check that the cluster is up, and --kubeconfig and --context";
  if (!(error instanceof ApiError)) return remedyFor(error.cause);
  if (error.status === 401) return 'log in again with "oc login"';
  if (error.status === 403) return "ask a cluster administrator for that right";
  if (error.status === 409) return "run the command again";
  return isAbsentKind(error) ? 'if Rollcall is not installed there, run "rollcall install"' : undefined;
}

function isAbsentKind(error: unknown): boolean {
  return hasStatus(error, 404) && /page not found|could not find the requested resource/.test(error.message);
}
