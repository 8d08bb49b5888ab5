import { type BackupFormat, backupText, lackedByCsv } from "../../inventory/export.ts";
import { MAX_INVENTORY_BYTES, MAX_INVENTORY_HOSTS } from "../../inventory/files/listing.ts";
import { readBackup } from "../../inventory/live/read.ts";
import type { Kube } from "../../kube/client.ts";
import { printLines, warn } from "../ui/terminal.ts";

export async function exportInventory(kube: Kube, format: BackupFormat): Promise<void> {
  const { hosts, retirements, config, pools = [] } = await readBackup(kube);
  const objects = { retirements, config, pools };
  const text = backupText(hosts, objects, format);
  printLines(text.split("\n").slice(0, -1));
  const lacked = format === "csv" ? lackedByCsv(objects) : [];
  if (lacked.length > 0) warn([`CSV holds only Hosts, so this lacks ${lacked.join(", ")}: export YAML for a backup`]);
  if (hosts.length > MAX_INVENTORY_HOSTS || Buffer.byteLength(text) > MAX_INVENTORY_BYTES) {
    warn(['this backup is more than "rollcall inventory apply" reads at once: split it to restore it']);
  }
}
