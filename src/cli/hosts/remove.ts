import type { Command } from "commander";
import { removal, type RemoveWishes } from "../../operations/remove.ts";
import { command } from "../ui/command.ts";
import { draining, type DrainOptions, withDrainOptions } from "../ui/drain-options.ts";
import { operate, withHostSelection } from "../ui/operate.ts";

export function removeCommand(): Command {
  const remove = command("remove [names...]", "Cut a host off for good, and delete its Node, Machine and Host", [
    "rollcall remove w07 --dry-run",
    "rollcall remove w07",
    "rollcall remove -l rollcall.internal/rack=r7 --drain",
  ]).option("--force", "go ahead even if the Node is Ready");
  return withHostSelection(withDrainOptions(remove)).action(run);
}

function run(names: string[], options: RemoveWishes & DrainOptions, running: Command): Promise<void> {
  return operate(running, names, removal({ force: options.force ?? options.drain, preparations: draining(options) }));
}
