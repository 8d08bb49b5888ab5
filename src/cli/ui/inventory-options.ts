import type { Command } from "commander";
import { repeated } from "./options.ts";

export interface InventoryOptions {
  readonly column?: readonly string[];
  readonly sheet?: readonly string[];
}

/** The flags of every command that reads an inventory. */
export function withInventoryOptions(command: Command): Command {
  return command
    .option("--column <column=heading>", "read a column from this heading or dotted path; may be repeated", repeated)
    .option("--sheet <name>", "the workbook's sheet, or the YAML file's list, to read; may be repeated", repeated);
}
