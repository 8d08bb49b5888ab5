import type { Command } from "commander";
import { DEFAULT_ADMIT_BY } from "../../api/config.ts";
import { HOSTS, type Proof } from "../../api/host.ts";
import { counted } from "../../text/lists.ts";
import { clusterOf, command } from "../ui/command.ts";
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
  const backup = command("export", "Print every Host with its pin and decisions, as a backup", [
    "rollcall inventory export > backup.yaml",
    "rollcall inventory export -o csv > hosts.csv",
  ]);
  const sample = command("sample", "Print a sample inventory", ["rollcall inventory sample > hosts.csv"]);
  return command("inventory", "Check, apply or export the list of hosts, as CSV or YAML", [
    "rollcall inventory sample > hosts.csv",
    "rollcall inventory apply hosts.csv",
  ])
    .addCommand(check.addOption(admitByOption()).addOption(outputOption("json", "yaml")).action(runCheck))
    .addCommand(apply.option("--dry-run", "show what would change and change nothing").action(runApply))
    .addCommand(backup.addOption(outputOption("yaml", "json", "csv").default("yaml")).action(runExport))
    .addCommand(sample.action(() => printLines(SAMPLE)));
}

async function runCheck(file: string, options: { admitBy?: Proof[]; output?: DataFormat }): Promise<void> {
  const { loadInventory } = await import("../ui/inventory-file.ts");
  const { neverAdmitted } = await import("../../inventory/inventory.ts");
  const { hostList } = await import("../../inventory/export.ts");
  const entries = await loadInventory(file);
  warn(neverAdmitted(entries, options.admitBy ?? DEFAULT_ADMIT_BY));
  if (options.output) printData(hostList(entries.map(({ host }) => host)), options.output);
  else print(`${counted(entries.length, "host")}, no errors`);
}

async function runApply(file: string, { dryRun = false }: { dryRun?: boolean }, running: Command): Promise<void> {
  const { loadInventory } = await import("../ui/inventory-file.ts");
  const { applyInventory } = await import("./apply.ts");
  const entries = await loadInventory(file);
  await applyInventory(clusterOf(running), entries, dryRun);
}

async function runExport({ output }: { output: DataFormat | "csv" }, running: Command): Promise<void> {
  const { backupOf, csvBackup, hostList } = await import("../../inventory/export.ts");
  const hosts = await clusterOf(running).list(HOSTS);
  if (output === "csv") printLines(csvBackup(hosts).trimEnd().split("\n"));
  else printData(hostList(hosts.map(backupOf)), output);
}
