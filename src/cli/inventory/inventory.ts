import type { Command } from "commander";
import { DEFAULT_ADMIT_BY } from "../../api/config.ts";
import type { Proof } from "../../api/host.ts";
import { counted } from "../../text/lists.ts";
import { discoverCommand } from "../power/discover.ts";
import { clusterOf, command } from "../ui/command.ts";
import { withConfirmOptions } from "../ui/confirm.ts";
import { type InventoryOptions, withInventoryOptions } from "../ui/inventory-options.ts";
import { admitByOption } from "../ui/options.ts";
import { type DataFormat, outputOption, print, printData, printLines, warn } from "../ui/terminal.ts";
import type { ApplyOptions } from "./apply.ts";

const SAMPLE = [
  "name,serial,uuid,mac,role,rack,labels,taints",
  "w01,CZ20410001,,,,r1,,",
  "w02,CZ20410002,,52:54:00:ab:cd:02,Worker,r1,example.com/disk=nvme,",
  'i01,CZ20410003,,,Infra,r2,"example.com/disk=ssd,example.com/zone=b",node-role.kubernetes.io/infra=reserved:NoSchedule',
];

export function inventoryCommand(): Command {
  const check = command("check <file>", "Check an inventory file, without contacting a cluster", [
    "rollcall inventory check hosts.csv",
    "rollcall inventory check hosts.csv -o yaml > hosts.yaml",
    "rollcall inventory check delivery.xlsx --sheet Servers --column name=Asset",
  ]);
  const apply = command("apply <file>", "Create and update the Hosts that an inventory lists", [
    "rollcall inventory apply hosts.csv --dry-run",
    "rollcall inventory apply hosts.csv --prune",
    "rollcall inventory apply backup.yaml",
  ])
    .option("--prune", "also offer to remove the hosts that the file no longer lists")
    .option("--force", "with --prune: remove a host even if its Node is Ready");
  const backup = command("export", "Print a backup: Hosts, pins, retirements, pools, policy and history", [
    "rollcall inventory export > backup.yaml",
    "rollcall inventory export -o csv > hosts.csv",
  ]);
  const sample = command("sample", "Print a sample inventory", ["rollcall inventory sample > hosts.csv"]);
  return command("inventory", "Check, apply or export the list of hosts", [
    "rollcall inventory sample > hosts.csv",
    "rollcall inventory apply hosts.csv",
  ])
    .addCommand(
      withInventoryOptions(check).addOption(admitByOption()).addOption(outputOption("json", "yaml")).action(runCheck),
    )
    .addCommand(withConfirmOptions(withInventoryOptions(apply)).action(runApply))
    .addCommand(backup.addOption(outputOption("yaml", "json", "csv").default("yaml")).action(runExport))
    .addCommand(discoverCommand())
    .addCommand(sample.action(() => printLines(SAMPLE)));
}

async function runCheck(
  file: string,
  options: InventoryOptions & { admitBy?: Proof[]; output?: DataFormat },
): Promise<void> {
  const { readInventoryFile } = await import("../ui/inventory-file.ts");
  const { neverAdmitted } = await import("../../inventory/inventory.ts");
  const { objectList } = await import("../../inventory/export.ts");
  const { inOrder } = await import("../../inventory/objects.ts");
  const { entries, objects } = await readInventoryFile(file, options, true);
  warn(neverAdmitted(entries, options.admitBy ?? objects.config?.spec?.admitBy ?? DEFAULT_ADMIT_BY));
  const hosts = entries.map(({ host }) => host);
  if (options.output) printData(objectList(inOrder(objects, hosts)), options.output);
  else print(`${counted(entries.length, "host")}, no errors`);
}

async function runApply(file: string, options: InventoryOptions & ApplyOptions, running: Command): Promise<void> {
  const { readInventoryFile } = await import("../ui/inventory-file.ts");
  const { applyInventory } = await import("./apply.ts");
  const inventory = await readInventoryFile(file, options);
  await applyInventory(running, inventory, options);
}

async function runExport({ output }: { output: DataFormat | "csv" }, running: Command): Promise<void> {
  const { exportInventory } = await import("./export.ts");
  await exportInventory(clusterOf(running), output);
}
