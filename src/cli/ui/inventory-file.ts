import { MAX_INVENTORY_BYTES } from "../../inventory/columns.ts";
import { type Entry, readInventory } from "../../inventory/inventory.ts";
import { readInputFile } from "./input-file.ts";
import { remark, warn } from "./terminal.ts";

export async function loadInventory(path: string): Promise<readonly Entry[]> {
  const file = path === "-" ? "standard input" : path;
  const { entries, ignored } = readInventory(await readInputFile(path, MAX_INVENTORY_BYTES), file);
  if (ignored.length > 0) remark(`Ignoring these columns of ${file}: ${ignored.join(", ")}`);
  if (entries.length === 0) warn([`${file} lists no hosts`]);
  return entries;
}
