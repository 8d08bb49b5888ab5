import { type Command, InvalidArgumentError } from "commander";
import { LABELS } from "../../api/names.ts";
import { HostRows } from "../../diagnosis/read/host-rows.ts";
import { type HostRow, STATES } from "../../diagnosis/rows.ts";
import { recordedPin } from "../../host/pin.ts";
import { formatDuration } from "../../runtime/duration.ts";
import { stopSignal } from "../../runtime/exit.ts";
import { outputLost } from "../../runtime/output.ts";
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
  warnOfOutage,
} from "../ui/terminal.ts";
import { viewOf } from "../ui/view.ts";

interface HostsOptions {
  readonly selector?: string;
  readonly state?: readonly HostRow["state"][];
  readonly output?: "wide" | DataFormat;
  readonly watch?: boolean;
}

type Columns = Readonly<Record<string, (row: HostRow) => string | undefined>>;

const COLUMNS: Columns = {
  NAME: ({ name }) => name,
  STATE: ({ state }) => state,
  ROLE: ({ host }) => host?.spec?.role,
  NODE: ({ host }) => host?.status?.nodeName,
  ADDRESSES: ({ host, request }) => host?.status?.addresses?.join(",") ?? request?.status?.address,
  ADMITTED: ({ host }) => recordedPin(host)?.admittedBy.replace("Adoption", "Adopted"),
  REASON: ({ reason }) => reason,
};

const POOL_COLUMN: Columns = {
  POOL: ({ host }) => {
    const pool = host?.status?.pool;
    return pool && `${pool.name}/${pool.role}/${pool.state}`;
  },
};

const MANAGER_COLUMN: Columns = { "MANAGED-BY": ({ host }) => host?.status?.managedBy };

const WIDE_COLUMNS: Columns = {
  RACK: ({ host }) => host?.metadata.labels?.[LABELS.rack],
  "CHECK-IN": ({ host }) =>
    host?.status?.lastCheckIn && formatDuration(Date.now() - Date.parse(host.status.lastCheckIn)),
  "PROVED-BY": ({ host }) => {
    const pin = recordedPin(host);
    return pin && (pin.tpm === undefined ? "Key" : "Key+TPM");
  },
  KEY: ({ host, request }) => recordedPin(host)?.keyFingerprint ?? request?.status?.keyFingerprint,
  MESSAGE: ({ message }) => message,
};

export function hostsCommand(): Command {
  return command("hosts", "List the hosts, with those that ask and are refused", [
    "rollcall hosts",
    "rollcall hosts --state Unlisted -o wide",
    "rollcall hosts -l rollcall.internal/rack=r7 --watch",
  ])
    .option("-l, --selector <selector>", "only Hosts with these labels")
    .option("--state <states>", `only hosts in these states: ${STATES.join(", ")}`, listOf(state))
    .option("-w, --watch", "go on, and print each host again when it changes")
    .addOption(outputOption("wide", "json", "yaml"))
    .action(run);
}

function state(text: string): HostRow["state"] {
  const found = STATES.find((known) => known.toLowerCase() === text.toLowerCase());
  if (found === undefined) throw new InvalidArgumentError(`Expected any of ${STATES.join(", ")}.`);
  return found;
}

async function run({ selector, state: states, output, watch }: HostsOptions, running: Command): Promise<void> {
  const source = new HostRows(viewOf(running).withCachedLists(), selector);
  const chosen = (rows: readonly HostRow[]) => rows.filter((row) => states?.includes(row.state) ?? true);
  const rows = chosen(await source.load());
  const hasPools = rows.some(({ host }) => host?.status?.pool !== undefined);
  const hasManagers = rows.some(({ host }) => host?.status?.managedBy !== undefined);
  const columns = {
    ...COLUMNS,
    ...(hasManagers && MANAGER_COLUMN),
    ...(hasPools && POOL_COLUMN),
    ...(output === "wide" && WIDE_COLUMNS),
  };
  const cells = (row: HostRow) => Object.values(columns).map((cell) => cell(row) ?? "-");
  const head = [Object.keys(columns), ...rows.map(cells)];
  const format = output === "wide" ? undefined : output;

  if (format !== undefined) printData(asList(rows), format);
  else if (rows.length > 0 || watch) printLines(table(head));
  else remark(selector || states ? "No host matches." : 'No hosts yet: list them with "rollcall inventory apply".');
  if (!watch) return;

  const shown = new Map(rows.map((row) => [row.name, cells(row).join()]));
  for await (const latest of source.follow(AbortSignal.any([stopSignal(), outputLost]), warnOfOutage)) {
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
