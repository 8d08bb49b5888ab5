/** From an inventory file to Hosts, or to every problem that it has. */
import { canonicalMatch, type Host, type Proof } from "../api/host.ts";
import { InputError } from "../api/input-error.ts";
import { API_VERSION, LABELS } from "../api/names.ts";
import { proofsIn } from "../host/proofs.ts";
import { approvalOf, pinOf, stateOf } from "../host/state.ts";
import { BadCell, CELL_READERS } from "./cells.ts";
import { type Column, COLUMNS, MAX_INVENTORY_HOSTS, type Row, tooManyHosts } from "./columns.ts";
import { readCsv } from "./csv.ts";
import { ownAnnotations, withListedFields } from "./fields.ts";
import { defined, unlessEmpty } from "./state.ts";
import { readYaml } from "./yaml.ts";

export interface Entry {
  readonly place: string;
  readonly host: Host & { apiVersion: string; kind: string };
}

export interface Inventory {
  readonly entries: readonly Entry[];
  /** The headings that name no column. */
  readonly ignored: readonly string[];
}

type Values = { [C in Column]?: ReturnType<(typeof CELL_READERS)[C]> };

const UNIQUE_COLUMNS = ["name", "serial", "uuid", "mac", "keyFingerprint", "secretHash"] as const;

export function readInventory(bytes: Buffer, file: string): Inventory {
  const { rows, ignored } = isYaml(bytes, file) ? readYaml(bytes, file) : readCsv(bytes, file);
  if (rows.length > MAX_INVENTORY_HOSTS) throw tooManyHosts(file);
  const problems: string[] = [];
  const firstPlaces = new Map<string, string>();
  const entries = rows.map((row) => {
    const report = (problem: string) => problems.push(`${row.place}: ${problem}`);
    const values = valuesOf(row, report);
    for (const column of UNIQUE_COLUMNS) {
      if (values[column] === undefined) continue;
      const identity = `${column} "${values[column]}"`;
      if (firstPlaces.has(identity)) report(`${identity} is also in ${firstPlaces.get(identity)}`);
      else firstPlaces.set(identity, row.place);
    }
    return { place: row.place, host: hostOf(values) };
  });
  if (problems.length > 0) throw new InputError(`${file} cannot be used, so nothing was changed`, problems);
  return { entries, ignored };
}

function isYaml(bytes: Buffer, file: string): boolean {
  if (/\.(xlsx?|xlsm|ods|numbers)$/i.test(file)) throw new InputError(`${file} is a workbook: save it as CSV`);
  if (/\.(csv|tsv)$/i.test(file)) return false;
  const start = bytes.subarray(0, 4096).toString();
  return /\.(ya?ml|json)$/i.test(file) || /^\uFEFF?(apiVersion:|hosts:|items:|- |[{[])/m.test(start);
}

function valuesOf({ cells, problems = [] }: Row, report: (problem: string) => void): Values {
  problems.forEach(report);
  const values: Record<string, unknown> = {};
  for (const column of COLUMNS) {
    const cell = cells[column] ?? "";
    try {
      if (cell !== "") values[column] = CELL_READERS[column](cell);
      else if (column === "name" && problems.length === 0) report("has no name");
    } catch (error) {
      if (!(error instanceof BadCell)) throw error;
      report(`${column} ${error.message}`);
    }
  }
  return values;
}

function hostOf(values: Values): Entry["host"] {
  const { name = "", serial, uuid, mac, keyFingerprint, secretHash, role, rack, chassis, taints } = values;
  const { pin, ...decisions } = values.rollcallState ?? {};
  const labels = {
    ...values.hostLabels,
    ...(rack && { [LABELS.rack]: rack }),
    ...(chassis && { [LABELS.chassis]: chassis }),
  };
  const match = unlessEmpty({ serial, uuid, mac, keyFingerprint, secretHash });
  const host = {
    apiVersion: API_VERSION,
    kind: "Host",
    metadata: { name, labels: unlessEmpty(labels), annotations: ownAnnotations(values.hostAnnotations) },
    spec: { match, role, nodeLabels: unlessEmpty(values.labels), taints: unlessEmpty(taints), ...decisions },
    status: pin,
  };
  return defined(withListedFields(host));
}

/** One line for each host that only `rollcall approve` could let in. */
export function neverAdmitted(entries: readonly Entry[], admitBy: readonly Proof[]): string[] {
  return entries.flatMap(({ place, host }) => {
    const match = canonicalMatch(host.spec?.match);
    const state = stateOf({ host });
    if (proofsIn(match, admitBy).length > 0 || (pinOf(state) ?? approvalOf(state)) !== undefined) return [];
    const unused = proofsIn(match);
    const remedy = unused.length > 0 ? `add ${unused.join(" or ")} to admitBy` : "give it a serial";
    const { name } = host.metadata;
    return [
      `${place}: ${name} can never be admitted under admitBy [${admitBy.join(", ")}]: ${remedy}, ` +
        `or run "rollcall ignition ${name}" or "rollcall approve ${name}"`,
    ];
  });
}
