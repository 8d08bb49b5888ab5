import { type BackupFormat, backupText, lackedByCsv } from "../../inventory/export.ts";
import { MAX_INVENTORY_BYTES, MAX_INVENTORY_HOSTS, MAX_RECORDS } from "../../inventory/files/listing.ts";
import { readBackup } from "../../inventory/live/read.ts";
import type { Kube } from "../../kube/client.ts";
import { printLines, warn } from "../ui/terminal.ts";

export async function exportInventory(kube: Kube, format: BackupFormat): Promise<void> {
  const { hosts, retirements, config, pools = [], history } = await readBackup(kube);
  const objects = { retirements, config, pools, history };
  const text = backupText(hosts, objects, format);
  printLines(text.split("\n").slice(0, -1));
  const lacked = format === "csv" ? lackedByCsv(objects) : [];
  if (lacked.length > 0) warn([`CSV holds only Hosts, so this lacks ${lacked.join(", ")}: export YAML for a backup`]);
  if (config === undefined) warn(["the cluster has no RollcallConfig, so this backup has no policy"]);
  const records = hosts.length + (format === "csv" ? 0 : retirements.length + history.length + pools.length + 1);
  if (hosts.length > MAX_INVENTORY_HOSTS || records > MAX_RECORDS || Buffer.byteLength(text) > MAX_INVENTORY_BYTES) {
    warn(['this backup is more than "rollcall inventory apply" reads at once: split it to restore it']);
  }
}
