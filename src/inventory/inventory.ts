/** From an inventory file to Hosts, or to every problem that it has. */
import { canonicalMatch, type Host, type Proof } from "../api/host.ts";
import { InputError } from "../api/input-error.ts";
import { API_VERSION, LABELS } from "../api/names.ts";
import { proofsIn } from "../host/proofs.ts";
import { approvalOf, pinOf, stateOf } from "../host/state.ts";
import { BadCell, CELL_READERS, Placeholder } from "./cells.ts";
import { cellOf, type Exact, isExact } from "./exact.ts";
import { withListedFields } from "./fields.ts";
import { clashesAmong, identitiesOf, listedIdentity } from "./identities.ts";
import { type Objects, sortedByKind } from "./objects.ts";
import { type Column, COLUMNS } from "./sources/columns.ts";
import type { Row } from "./sources/rows.ts";
import { defined, unlessEmpty } from "./state.ts";
import { type Reading, readTable, type TableOptions } from "./table.ts";

export interface Entry {
  readonly place: string;
  readonly host: Host & { apiVersion: string; kind: string };
  /** It has a status or a decision, so it was taken from a cluster and not written by a person. */
  readonly isStored: boolean;
}

export interface Inventory {
  readonly entries: readonly Entry[];
  readonly objects: Objects;
  readonly reading: Reading;
}

export type Values = { [C in Column]?: ReturnType<(typeof CELL_READERS)[C]> };

export async function readInventory(bytes: Buffer, file: string, options?: TableOptions): Promise<Inventory> {
  const { rows, objects, reading } = await readTable(bytes, file, options);
  const problems = new Map(rows.map(({ place, problems = [] }) => [place, [...problems]]));
  const entries = rows.map((row): Entry => {
    const values = valuesOf(row, problems.get(row.place) ?? []);
    return { place: row.place, host: hostOf(values), isStored: values.rollcallState !== undefined };
  });
  for (const [place, problem] of repeats(entries)) problems.get(place)?.push(problem);
  const all = [...problems].flatMap(([place, texts]) => texts.map((text) => `${place}: ${text}`));
  if (all.length > 0) throw new InputError(`${file} cannot be used, so nothing was changed`, all);
  return { entries, objects: sortedByKind(objects), reading };
}

/** Reads each cell, and adds to `problems` what is wrong with it. `key` is the cell that a row must have. */
export function valuesOf({ cells, author }: Row, problems: string[], key: Column = "name"): Values {
  const values: Values & Record<string, unknown> = {};
  if (problems.length === 0 && (cells[key] ?? "") === "") problems.push(`has no ${key}`);
  // The state comes first, because it says which cells are given exactly.
  for (const column of new Set(["rollcallState", ...COLUMNS] as const)) {
    const cell = cells[column] ?? "";
    const exact = values.rollcallState?.exact?.[column as keyof Exact];
    try {
      if (exact !== undefined && cellOf(exact) === cell) values[column as string] = exact;
      else if (author === "cluster" && isExact(column, cells[column])) values[column as string] = cells[column];
      else if (cell !== "") values[column as string] = CELL_READERS[column](cell);
    } catch (error) {
      if (!(error instanceof BadCell)) throw error;
      // A placeholder recognises no host. From a tool it is no value, and from a backup it is the one to restore.
      if (!(error instanceof Placeholder) || author === undefined) problems.push(`${column} ${error.message}`);
      else if (author !== "tool" && isExact(column, cell)) values[column as string] = cell;
    }
  }
  const hasBmcDetails = values.bmcCredentials !== undefined || values.bmcFingerprint !== undefined;
  if (hasBmcDetails && cells.bmc === undefined)
    problems.push("has a BMC's credentials or fingerprint, and no bmc address");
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
  const identities = entries.flatMap((entry) => identitiesOf(entry, listedIdentity(entry.host)));
  for (const { owner, holder, field, value } of clashesAmong(identities)) {
    if (!owner.isStored && !holder.isStored) yield [owner.place, `${field} "${value}" is also in ${holder.place}`];
  }
}

function hostOf(values: Values): Entry["host"] {
  const { name = "", serial, uuid, mac, keyFingerprint, tpm, secretHash, role, rack, chassis, taints } = values;
  const { pin, exact: _exact, ...decisions } = values.rollcallState ?? {};
  const labels = {
    ...values.hostLabels,
    ...(rack && { [LABELS.rack]: rack }),
    ...(chassis && { [LABELS.chassis]: chassis }),
  };
  const match = unlessEmpty({ serial, uuid, mac, keyFingerprint, tpm, secretHash });
  const { bmc: address, bmcCredentials: credentialsName, bmcFingerprint: certificateFingerprint } = values;
  const bmc = address === undefined ? undefined : { address, credentialsName, certificateFingerprint };
  const host = {
    apiVersion: API_VERSION,
    kind: "Host",
    metadata: { name, labels: unlessEmpty(labels) },
    spec: {
      match,
      addresses: unlessEmpty(values.addresses),
      role,
      bmc,
      nodeLabels: unlessEmpty(values.labels),
      taints: unlessEmpty(taints),
      ...decisions,
    },
    status: pin,
  };
  return defined(withListedFields(host, values.hostAnnotations));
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
