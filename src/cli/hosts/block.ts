import type { Command } from "commander";
import { block, unblock } from "../../operations/block.ts";
import { command } from "../ui/command.ts";
import { operate, withHostSelection } from "../ui/operate.ts";

export function blockCommand(): Command {
  const blocking = command("block [names...]", "Refuse a host any further token or certificate", [
    "rollcall block w07",
    "rollcall block w07 --undo",
  ]).option("--undo", "let the host in again");
  return withHostSelection(blocking).action((names: string[], { undo }: { undo?: boolean }, running: Command) =>
    operate(running, names, undo ? unblock() : block(), () => true),
  );
}
