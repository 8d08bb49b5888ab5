import type { Command } from "commander";
import { removal } from "../../operations/remove.ts";
import { command } from "../ui/command.ts";
import { operate, withHostSelection } from "../ui/operate.ts";

export function removeCommand(): Command {
  const remove = command("remove [names...]", "Take a host out for good: its Node, Machine and Host", [
    "rollcall remove w07 --dry-run",
    "rollcall remove w07",
  ]).option("--force", "go ahead even if the Node is Ready");
  return withHostSelection(remove).action((names: string[], options: { force?: boolean }, running: Command) =>
    operate(running, names, removal(options)),
  );
}
