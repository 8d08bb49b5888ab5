import { InputError } from "../../api/input-error.ts";
import { MAX_INVENTORY_BYTES } from "../../inventory/files/listing.ts";
import { type Entry, type Inventory, readInventory } from "../../inventory/inventory.ts";
import { leftOutOf } from "../../inventory/left-out.ts";
import { inOrder } from "../../inventory/objects.ts";
import { columnOf, COLUMNS } from "../../inventory/sources/columns.ts";
import type { ChosenColumns } from "../../inventory/sources/layout.ts";
import type { Reading } from "../../inventory/table.ts";
import { readInputFile } from "./input-file.ts";
import type { InventoryOptions } from "./inventory-options.ts";
import { remark, warn } from "./terminal.ts";

/** With `isExplained`, it also says what the file was taken for, and where each column came from. */
export async function readInventoryFile(
  path: string,
  options: InventoryOptions,
  isExplained = false,
): Promise<Inventory> {
  const file = path === "-" ? "standard input" : path;
  const given = { columns: chosenColumns(options.column ?? []), sheets: options.sheet };
  const inventory = await readInventory(await readInputFile(path, MAX_INVENTORY_BYTES), file, given);
  const { reading } = inventory;
  if (isExplained) remark(`Read ${file} as ${reading.format}`, ...reading.columns.map(columnLine));
  const { remarks, warnings } = leftOutOf(inventory, file);
  for (const line of remarks) remark(line);
  warn(warnings);
  return inventory;
}

/** For a command that takes only the Hosts. */
export async function loadInventory(path: string, options: InventoryOptions = {}): Promise<readonly Entry[]> {
  const { entries, objects } = await readInventoryFile(path, options);
  if (inOrder(objects, []).length > 0) {
    warn([`only the Hosts of ${path} are used here: "rollcall inventory apply" restores the rest of a backup`]);
  }
  return entries;
}

function columnLine([column, paths]: Reading["columns"][number]): string {
  return `  ${column} from ${paths.map((path) => `"${path}"`).join(" or ")}`;
}

export function chosenColumns(flags: readonly string[]): ChosenColumns {
  return new Map(
    flags.map((flag) => {
      const [name = "", heading] = flag.split(/=(.*)/s);
      const column = columnOf(name);
      if (column !== undefined && heading !== undefined) return [column, heading.trim()];
      throw new InputError(`--column "${flag}" must be COLUMN=HEADING, where COLUMN is one of ${COLUMNS.join(", ")}`);
    }),
  );
}
