import type { Command } from "commander";
import { explain } from "../../diagnosis/explain.ts";
import type { Finding } from "../../diagnosis/findings.ts";
import { describeHardware, reportedHardware } from "../../diagnosis/hardware.ts";
import { customRoleFinding } from "../../diagnosis/read/custom-role.ts";
import { gather } from "../../diagnosis/read/gather.ts";
import { search } from "../../diagnosis/read/search.ts";
import { EXIT } from "../../runtime/exit.ts";
import { command } from "../ui/command.ts";
import { type DataFormat, outputOption, print, printData, printLines, table } from "../ui/terminal.ts";
import { viewOf } from "../ui/view.ts";

const MARKS: Readonly<Record<Finding["state"], string>> = { ok: "ok", skipped: "-", note: "note", blocked: "BLOCKED" };

export function explainCommand(): Command {
  return command("explain <host>", "Show what blocks a host, found by name, serial, address, MAC or key", [
    "rollcall explain w07",
    "rollcall explain w07 -o json",
    "rollcall explain 192.0.2.17",
  ])
    .addOption(outputOption("json", "yaml"))
    .action(run);
}

async function run(typed: string, { output }: { output?: DataFormat }, running: Command): Promise<void> {
  const kube = viewOf(running);
  const found = await search(kube, typed);
  const [seen, roleNote] = await Promise.all([gather(kube, found), customRoleFinding(kube, found.host)]);
  const findings = [...explain(seen), ...(roleNote ? [roleNote] : [])];
  const blocker = findings.find((finding) => finding.state === "blocked");
  if (blocker?.reason === "NeverHeardFrom") {
    const { powerFinding } = await import("../../operations/power-finding.ts");
    const power = await powerFinding(kube, found);
    if (power !== undefined) findings.splice(findings.indexOf(blocker) + 1, 0, power);
  }
  const pool = seen.host?.status?.pool;
  const hardware = reportedHardware(seen.machine);
  if (blocker !== undefined) process.exitCode = EXIT.waiting;
  if (output !== undefined) return printData({ name: seen.name, pool, hardware, findings }, output);

  const message = (finding: Finding) =>
    finding.state === "blocked" ? `${finding.reason}: ${finding.message}` : finding.message;
  if (found.by !== undefined) print(`${typed} is the ${found.by} of ${seen.name}.`, "");
  printLines(table(findings.map((finding) => [MARKS[finding.state], finding.step, message(finding)])));
  const described = describeHardware(hardware);
  if (described !== undefined) print("", `${seen.name} reports ${described}.`);
  if (pool !== undefined) print("", `${seen.name} is ${pool.state} in role ${pool.role} of pool ${pool.name}.`);
  if (blocker === undefined) print("", `Nothing blocks ${seen.name}.`);
  else print("", `${seen.name} is blocked at "${blocker.step}". To fix it:`, `  ${blocker.remedy}`);
}
