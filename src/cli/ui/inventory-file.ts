import { MAX_INVENTORY_BYTES } from "../../inventory/columns.ts";
import { type Entry, type Inventory, readInventory } from "../../inventory/inventory.ts";
import { inOrder } from "../../inventory/objects.ts";
import { readInputFile } from "./input-file.ts";
import { remark, warn } from "./terminal.ts";

export async function readInventoryFile(path: string): Promise<Inventory> {
  const file = path === "-" ? "standard input" : path;
  const inventory = readInventory(await readInputFile(path, MAX_INVENTORY_BYTES), file);
  if (inventory.ignored.length > 0) remark(`Ignoring these columns of ${file}: ${inventory.ignored.join(", ")}`);
  if (inventory.entries.length === 0) warn([`${file} lists no hosts`]);
  return inventory;
}

/** For a command that takes only the Hosts. */
export async function loadInventory(path: string): Promise<readonly Entry[]> {
  const { entries, objects } = await readInventoryFile(path);
  if (inOrder(objects, []).length > 0) {
    warn([`only the Hosts of ${path} are used here: "rollcall inventory apply" restores the rest of a backup`]);
  }
  return entries;
}
