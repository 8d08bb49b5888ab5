import type { Command } from "commander";
import { parseDnsName } from "../../net/dns-name.ts";
import { renaming } from "../../operations/rename.ts";
import { command } from "../ui/command.ts";
import { withConfirmOptions } from "../ui/confirm.ts";
import { draining, type DrainOptions, withDrainOptions } from "../ui/drain-options.ts";
import { operate } from "../ui/operate.ts";

export function renameCommand(): Command {
  const rename = command("rename <old> <new>", "Give a worker another name, keeping its identity, labels and history", [
    "rollcall rename w07 r7-w07 --dry-run",
    "rollcall rename w07 r7-w07 --drain",
  ]).option("--force", "go ahead even if the Node is Ready");
  return withConfirmOptions(withDrainOptions(rename)).action(run);
}

function run(old: string, typed: string, options: DrainOptions & { force?: boolean }, running: Command): Promise<void> {
  const [to, force] = [parseDnsName(typed) ?? typed, options.force ?? options.drain];
  return operate(running, [old], renaming({ to, force, preparations: draining(options) }));
}
