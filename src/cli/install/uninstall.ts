import type { Command } from "commander";
import { clusterOf, command } from "../ui/command.ts";
import { type ConfirmOptions, withConfirmOptions } from "../ui/confirm.ts";

export function uninstallCommand(): Command {
  const uninstall = command("uninstall", "Remove Rollcall, leaving every Node and Machine in place", [
    "rollcall uninstall --dry-run",
    "rollcall inventory export > backup.yaml && rollcall uninstall",
  ]);
  return withConfirmOptions(uninstall).action(async (options: ConfirmOptions, running: Command) =>
    (await import("./uninstall-action.ts")).uninstall(clusterOf(running), options),
  );
}
