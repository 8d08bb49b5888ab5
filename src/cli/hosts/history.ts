import { type Command, InvalidArgumentError } from "commander";
import { InputError } from "../../api/input-error.ts";
import { readHistory } from "../../history/read.ts";
import { parseDnsName } from "../../net/dns-name.ts";
import { parseDurationMs } from "../../runtime/duration.ts";
import { clusterOf, command } from "../ui/command.ts";
import { type DataFormat, outputOption, printData, printLines, remark, table } from "../ui/terminal.ts";

export function historyCommand(): Command {
  return command("history [name]", "Show who let which host in, on what evidence, and who took it out", [
    "rollcall history",
    "rollcall history w07",
    "rollcall history --since 7d -o json",
  ])
    .option("--since <time>", "only from this long ago, or from this date: 12h, 7d, 2027-01-02", moment)
    .addOption(outputOption("json", "yaml"))
    .action(run);
}

function moment(text: string): number {
  const isDate = /^\d{4}-\d\d-\d\d(T[\d:.]+(Z|[-+][\d:]+))?$/.test(text);
  const time = isDate ? Date.parse(text) : Date.now() - (parseDurationMs(text) ?? NaN);
  if (Number.isNaN(time)) throw new InvalidArgumentError("Expected 12h, 7d, 2027-01-02 or 2027-01-02T09:30:00Z.");
  return time;
}

async function run(
  typed: string | undefined,
  { since = 0, output }: { since?: number; output?: DataFormat },
  running: Command,
): Promise<void> {
  const name = typed === undefined ? undefined : parseDnsName(typed);
  if (typed !== undefined && name === undefined) throw new InputError(`"${typed}" is not a host name`);
  const all = await readHistory(clusterOf(running), name);
  const entries = all
    .map(({ metadata, spec }) => ({ ...spec, recordedAt: metadata.creationTimestamp }))
    .filter(({ at }) => Date.parse(at) >= since);
  if (output !== undefined) return printData({ entries }, output);
  if (entries.length === 0)
    return remark(`The history has nothing${name ? ` about ${name}` : ""}${since ? " since then" : ""}.`);
  const rows = entries.map(({ at, host, action, user, restoredBy, detail }) => [
    at,
    host,
    action,
    restoredBy === undefined ? user : `${user} (restored by ${restoredBy})`,
    detail,
  ]);
  printLines(table([["TIME", "HOST", "ACTION", "USER", "DETAIL"], ...rows]));
}
