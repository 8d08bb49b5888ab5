import { type Command, Option } from "commander";
import { block, type BlockWishes, unblock } from "../../operations/block.ts";
import { command } from "../ui/command.ts";
import { draining, type DrainOptions, withDrainOptions } from "../ui/drain-options.ts";
import { operate, withHostSelection } from "../ui/operate.ts";

export function blockCommand(): Command {
  const blocking = command("block [names...]", "Cut a host off until you let it in again", [
    "rollcall block w07 --dry-run",
    "rollcall block w07 --keep-running",
    "rollcall block w07 --undo",
  ])
    .option("--keep-running", "only refuse the host new tokens and certificates, and keep its Node and pods")
    .option("--force", "go ahead even for a control-plane node")
    .addOption(new Option("--undo", "let the host in again").conflicts(["keepRunning", "drain"]));
  return withHostSelection(withDrainOptions(blocking)).action(run);
}

function run(
  names: string[],
  options: BlockWishes & DrainOptions & { undo?: boolean },
  running: Command,
): Promise<void> {
  const operation = options.undo ? unblock() : block({ ...options, preparations: draining(options) });
  return operate(running, names, operation, { isHarmless: ({ disturbs }) => !disturbs && !options.drain });
}
