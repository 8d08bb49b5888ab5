import { type Command, InvalidArgumentError } from "commander";
import { InputError } from "../../api/input-error.ts";
import { readDetails } from "../../diagnosis/read/host-details.ts";
import { HostRows } from "../../diagnosis/read/host-rows.ts";
import { type HostRow, STATES } from "../../diagnosis/rows.ts";
import { stopSignal } from "../../runtime/exit.ts";
import { outputLost } from "../../runtime/output.ts";
import { printable } from "../../runtime/text.ts";
import { csvText } from "../../text/csv.ts";
import { command } from "../ui/command.ts";
import { listOf } from "../ui/options.ts";
import {
  type DataFormat,
  outputOption,
  print,
  printData,
  printLines,
  remark,
  table,
  warn,
  warnOfOutage,
} from "../ui/terminal.ts";
import { viewOf } from "../ui/view.ts";
import { ASSET_COLUMNS, columnsFor } from "./host-columns.ts";

interface HostsOptions {
  readonly selector?: string;
  readonly state?: readonly HostRow["state"][];
  readonly output?: "wide" | "csv" | DataFormat;
  readonly watch?: boolean;
}

export function hostsCommand(): Command {
  return command("hosts", "List the hosts, including those that ask to join and are refused", [
    "rollcall hosts",
    "rollcall hosts --state Unlisted -o wide",
    "rollcall hosts -o csv > assets.csv",
    "rollcall hosts -l rollcall.internal/rack=r7 --watch",
  ])
    .option("-l, --selector <selector>", "only Hosts with these labels")
    .option("--state <states>", `only hosts in these states: ${STATES.join(", ")}`, listOf(state))
    .option("-w, --watch", "keep running, and print each host again when it changes")
    .addOption(outputOption("wide", "csv", "json", "yaml"))
    .action(run);
}

function state(text: string): HostRow["state"] {
  const found = STATES.find((known) => known.toLowerCase() === text.toLowerCase());
  if (found === undefined) throw new InvalidArgumentError(`Expected any of ${STATES.join(", ")}.`);
  return found;
}

async function run({ selector, state: states, output, watch }: HostsOptions, running: Command): Promise<void> {
  if (watch && output === "csv") throw new InputError("--watch cannot be used with -o csv");
  const kube = viewOf(running).withCachedLists();
  const source = new HostRows(kube, selector);
  const chosen = (rows: readonly HostRow[]) => rows.filter((row) => states?.includes(row.state) ?? true);
  const format = output === "json" || output === "yaml" ? output : undefined;
  const loading = source.load().then(chosen);
  const readiness = format !== undefined ? "none" : watch ? "followed" : "once";
  const wanted = { readiness, hardware: output === "wide" || output === "csv" } as const;
  const [rows, details] = await Promise.all([loading, readDetails(kube, loading, wanted)]);
  const unread = [
    ...(source.lacksRequests ? ["JoinRequests, so hosts that ask to join are left out"] : []),
    ...details.unread,
  ];
  warn(unread.map((what) => `you may not list ${what}`));
  if (output === "csv") {
    const values = rows.map((row) =>
      Object.values(ASSET_COLUMNS).map((cell) => withoutSeparators(cell(row, details) ?? "")),
    );
    return printLines(
      csvText([Object.keys(ASSET_COLUMNS), ...values])
        .trimEnd()
        .split("\n"),
    );
  }

  const columns = columnsFor(rows, output === "wide");
  const cells = (row: HostRow) => Object.values(columns).map((cell) => cell(row, details) ?? "-");
  const head = [Object.keys(columns), ...rows.map(cells)];

  if (format !== undefined) printData(asList(rows), format);
  else if (rows.length > 0 || watch) printLines(table(head));
  else remark(selector || states ? "No host matches." : 'No hosts yet: list them with "rollcall inventory apply".');
  if (!watch) return;

  const shown = new Map(rows.map((row) => [row.name, cells(row).join()]));
  for await (const latest of source.follow(
    AbortSignal.any([stopSignal(), outputLost]),
    warnOfOutage,
    details.followed,
  )) {
    const changed = chosen(latest).filter((row) => shown.get(row.name) !== cells(row).join());
    for (const row of changed) shown.set(row.name, cells(row).join());
    if (changed.length === 0) continue;
    if (format === "yaml") print("---");
    if (format !== undefined) printData(asList(changed), format);
    // Laid out under the first table, so that the columns stay in line.
    else printLines(table([...head, ...changed.map(cells)]).slice(head.length));
  }
}

/** A List of Hosts, as `oc get` gives it, with the refused requests beside it. */
function asList(rows: readonly HostRow[]): object {
  const items = rows.flatMap(({ host }) =>
    host ? { ...host, metadata: { ...host.metadata, managedFields: undefined } } : [],
  );
  const refused = rows.flatMap(({ name, request }) => {
    const { nodeName, address, keyFingerprint, tpm, conditions: [answer] = [] } = request?.status ?? {};
    return answer
      ? { name, nodeName, address, keyFingerprint, tpm, reason: answer.reason, message: answer.message }
      : [];
  });
  return { apiVersion: "v1", kind: "List", items, refused };
}

/** A spreadsheet that splits at another separator ignores our quotes, and would start a cell inside a host's text. */
function withoutSeparators(text: string): string {
  return printable(text).replace(/[;|]/g, " ");
}
