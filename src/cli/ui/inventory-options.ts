import type { Command } from "commander";
import { repeated } from "./options.ts";

export interface InventoryOptions {
  readonly column?: readonly string[];
  readonly sheet?: readonly string[];
}

/** The flags of every command that reads an inventory. */
export function withInventoryOptions(command: Command): Command {
  return command
    .option(
      "--column <column=heading>",
      "read a column from this heading or field, as in name=Asset; repeatable",
      repeated,
    )
    .option("--sheet <name>", "read this sheet of a workbook, or this list of a YAML file; repeatable", repeated);
}
