import type { Command } from "commander";
import { SummaryKube } from "../../diagnosis/read/summary-kube.ts";
import { EXIT } from "../../runtime/exit.ts";
import { clusterOf, command } from "../ui/command.ts";
import { type DataFormat, outputOption, printData, printLines, table } from "../ui/terminal.ts";

const PROBLEMS_SHOWN = 10;

export function doctorCommand(): Command {
  return command("doctor", "Check the installation and the fleet", ["rollcall doctor", "rollcall doctor -o json"])
    .addOption(outputOption("wide", "json", "yaml"))
    .action(run);
}

async function run({ output }: { output?: "wide" | DataFormat }, running: Command): Promise<void> {
  const { examine } = await import("../../diagnosis/read/doctor-checks.ts");
  const checks = await examine(new SummaryKube(clusterOf(running)).withCachedLists());
  if (checks.some(({ state }) => state === "fail")) process.exitCode = EXIT.failed;
  if (output === "json" || output === "yaml") return printData({ checks }, output);

  const rows = checks.flatMap(({ name, state, message, problems }) => {
    const isQuiet = state === "ok" || state === "skipped";
    const shown = output === "wide" ? problems : problems.slice(0, PROBLEMS_SHOWN);
    const more =
      shown.length < problems.length ? [`and ${problems.length - shown.length} more, which -o wide lists`] : [];
    const [first = "", ...rest] = isQuiet ? [message] : [...shown, ...more, `-> ${message}`];
    return [[isQuiet ? state : state.toUpperCase(), name, first], ...rest.map((line) => ["", "", line])];
  });
  printLines(table(rows));
}
