/** From an inventory file to Hosts, or to every problem that it has. */
import { canonicalMatch, type Host, type Proof } from "../api/host.ts";
import { InputError } from "../api/input-error.ts";
import { API_VERSION, LABELS } from "../api/names.ts";
import { proofsIn } from "../host/proofs.ts";
import { approvalOf, pinOf, stateOf } from "../host/state.ts";
import { BadCell, CELL_READERS, Placeholder } from "./cells.ts";
import { type Column, COLUMNS, MAX_INVENTORY_HOSTS, type Row, tooManyHosts } from "./columns.ts";
import { readCsv } from "./csv.ts";
import { cellOf, type Exact, isExact } from "./exact.ts";
import { ownAnnotations, withListedFields } from "./fields.ts";
import { clashesAmong, identitiesOf } from "./identities.ts";
import { type Objects, sortedByKind } from "./objects.ts";
import { defined, unlessEmpty } from "./state.ts";
import { readYaml } from "./yaml.ts";

export interface Entry {
  readonly place: string;
  readonly host: Host & { apiVersion: string; kind: string };
  /** It has a status or a decision, so it was taken from a cluster and not written by a person. */
  readonly isStored: boolean;
}

export interface Inventory {
  readonly entries: readonly Entry[];
  readonly objects: Objects;
  /** The headings that name no column. */
  readonly ignored: readonly string[];
}

type Values = { [C in Column]?: ReturnType<(typeof CELL_READERS)[C]> };

export function readInventory(bytes: Buffer, file: string): Inventory {
  const { rows, ignored, objects = [] } = isYaml(bytes, file) ? readYaml(bytes, file) : readCsv(bytes, file);
  if (rows.length > MAX_INVENTORY_HOSTS) throw tooManyHosts(file);
  const problems = new Map(rows.map(({ place, problems = [] }) => [place, [...problems]]));
  const entries = rows.map((row): Entry => {
    const values = valuesOf(row, problems.get(row.place) ?? []);
    return { place: row.place, host: hostOf(values), isStored: values.rollcallState !== undefined };
  });
  for (const [place, problem] of repeats(entries)) problems.get(place)?.push(problem);
  const all = [...problems].flatMap(([place, texts]) => texts.map((text) => `${place}: ${text}`));
  if (all.length > 0) throw new InputError(`${file} cannot be used, so nothing was changed`, all);
  return { entries, objects: sortedByKind(objects), ignored };
}

function isYaml(bytes: Buffer, file: string): boolean {
  if (/\.(xlsx?|xlsm|ods|numbers)$/i.test(file)) throw new InputError(`${file} is a workbook: save it as CSV`);
  if (/\.(csv|tsv)$/i.test(file)) return false;
  const start = bytes.subarray(0, 4096).toString();
  return /\.(ya?ml|json)$/i.test(file) || /^\uFEFF?(apiVersion:|hosts:|items:|- |[{[])/m.test(start);
}

function valuesOf({ cells, isExport }: Row, problems: string[]): Values {
  const values: Values & Record<string, unknown> = {};
  if (problems.length === 0 && (cells.name ?? "") === "") problems.push("has no name");
  // The state comes first, because it says which cells are given exactly.
  for (const column of new Set(["rollcallState", ...COLUMNS] as const)) {
    const cell = cells[column] ?? "";
    const exact = values.rollcallState?.exact?.[column as keyof Exact];
    try {
      if (exact !== undefined && cellOf(exact) === cell) values[column as string] = exact;
      else if (isExport === "exact" && isExact(column, cells[column])) values[column as string] = cells[column];
      else if (cell !== "") values[column as string] = CELL_READERS[column](cell);
    } catch (error) {
      if (!(error instanceof BadCell)) throw error;
      // A placeholder recognises no host, so one that a cluster held does no harm there again.
      if (isExport && error instanceof Placeholder && isExact(column, cell)) values[column as string] = cell;
      else problems.push(`${column} ${error.message}`);
    }
  }
  return values;
}

/** A cluster can hold two Hosts with one serial, as it does after a node was renamed. Its backup must be read. */
function* repeats(entries: readonly Entry[]): Generator<[place: string, problem: string]> {
  const places = new Map<string, string>();
  for (const { place, host } of entries) {
    const { name } = host.metadata;
    if (places.has(name)) yield [place, `name "${name}" is also in ${places.get(name)}`];
    else if (name !== "") places.set(name, place);
  }
  const identities = entries.flatMap((entry) => identitiesOf(entry, canonicalMatch(entry.host.spec?.match)));
  for (const { owner, holder, field, value } of clashesAmong(identities)) {
    if (!owner.isStored && !holder.isStored) yield [owner.place, `${field} "${value}" is also in ${holder.place}`];
  }
}

function hostOf(values: Values): Entry["host"] {
  const { name = "", serial, uuid, mac, keyFingerprint, secretHash, role, rack, chassis, taints } = values;
  const { pin, exact: _exact, ...decisions } = values.rollcallState ?? {};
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
export function neverAdmitted(entries: readonly { place: string; host: Host }[], admitBy: readonly Proof[]): string[] {
  return entries.flatMap(({ place, host }) => {
    const match = canonicalMatch(host.spec?.match);
    if (proofsIn(match, admitBy).length > 0) return [];
    const state = stateOf({ host });
    if (pinOf(state) !== undefined || approvalOf(state) !== undefined) return [];
    const unused = proofsIn(match);
    const remedy = unused.length > 0 ? `add ${unused.join(" or ")} to admitBy` : "give it a serial";
    const { name } = host.metadata;
    return [
      `${place}: ${name} can never be admitted under admitBy [${admitBy.join(", ")}]: ${remedy}, ` +
        `or run "rollcall ignition ${name}" or "rollcall approve ${name}"`,
    ];
  });
}
