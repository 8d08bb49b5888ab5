import type { Command } from "commander";
import { DEFAULT_ADMIT_BY } from "../../api/config.ts";
import type { Proof } from "../../api/host.ts";
import { counted } from "../../text/lists.ts";
import { clusterOf, command } from "../ui/command.ts";
import { type ConfirmOptions, withConfirmOptions } from "../ui/confirm.ts";
import { admitByOption } from "../ui/options.ts";
import { type DataFormat, outputOption, print, printData, printLines, warn } from "../ui/terminal.ts";

const SAMPLE = [
  "name,serial,uuid,mac,role,rack,labels,taints",
  "w01,CZ20410001,,,,r1,,",
  "w02,CZ20410002,,52:54:00:ab:cd:02,Worker,r1,example.com/disk=nvme,",
  'i01,CZ20410003,,,Infra,r2,"example.com/disk=ssd,example.com/zone=b",node-role.kubernetes.io/infra=reserved:NoSchedule',
];

export function inventoryCommand(): Command {
  const check = command("check <file>", "Check an inventory, with no cluster", [
    "rollcall inventory check hosts.csv",
    "rollcall inventory check hosts.csv -o yaml > hosts.yaml",
  ]);
  const apply = command("apply <file>", "Create and update the Hosts that an inventory lists", [
    "rollcall inventory apply hosts.csv --dry-run",
    "rollcall inventory apply backup.yaml",
  ]);
  const backup = command("export", "Print the Hosts, Retirements, HostPools and the policy, as a backup", [
    "rollcall inventory export > backup.yaml",
    "rollcall inventory export -o csv > hosts.csv",
  ]);
  const sample = command("sample", "Print a sample inventory", ["rollcall inventory sample > hosts.csv"]);
  return command("inventory", "Check, apply or export the list of hosts, as CSV or YAML", [
    "rollcall inventory sample > hosts.csv",
    "rollcall inventory apply hosts.csv",
  ])
    .addCommand(check.addOption(admitByOption()).addOption(outputOption("json", "yaml")).action(runCheck))
    .addCommand(withConfirmOptions(apply).action(runApply))
    .addCommand(backup.addOption(outputOption("yaml", "json", "csv").default("yaml")).action(runExport))
    .addCommand(sample.action(() => printLines(SAMPLE)));
}

async function runCheck(file: string, options: { admitBy?: Proof[]; output?: DataFormat }): Promise<void> {
  const { readInventoryFile } = await import("../ui/inventory-file.ts");
  const { neverAdmitted } = await import("../../inventory/inventory.ts");
  const { objectList } = await import("../../inventory/export.ts");
  const { inOrder } = await import("../../inventory/objects.ts");
  const { entries, objects } = await readInventoryFile(file);
  warn(neverAdmitted(entries, options.admitBy ?? objects.config?.spec?.admitBy ?? DEFAULT_ADMIT_BY));
  const hosts = entries.map(({ host }) => host);
  if (options.output) printData(objectList(inOrder(objects, hosts)), options.output);
  else print(`${counted(entries.length, "host")}, no errors`);
}

async function runApply(file: string, options: ConfirmOptions, running: Command): Promise<void> {
  const { readInventoryFile } = await import("../ui/inventory-file.ts");
  const { applyInventory } = await import("./apply.ts");
  const inventory = await readInventoryFile(file);
  await applyInventory(clusterOf(running), inventory, options);
}

async function runExport({ output }: { output: DataFormat | "csv" }, running: Command): Promise<void> {
  const { exportInventory } = await import("./export.ts");
  await exportInventory(clusterOf(running), output);
}
