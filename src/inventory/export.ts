/** A cluster's objects as a backup, in any form that an inventory takes. */
import { isDeepStrictEqual } from "node:util";
import type { Host } from "../api/host.ts";
import { API_VERSION, LABELS } from "../api/names.ts";
import { indexRetirements } from "../host/backup.ts";
import { recordedPin } from "../host/pin.ts";
import { currentMatch } from "../host/proofs.ts";
import { csvText } from "../text/csv.ts";
import { counted } from "../text/lists.ts";
import { jsonText, yamlText } from "../text/yaml.ts";
import { BadCell, CELL_READERS } from "./cells.ts";
import { cellOf, type Exact } from "./exact.ts";
import { savedAnnotations } from "./fields.ts";
import { MAX_INVENTORY_BYTES } from "./files/listing.ts";
import { clashesAmong, identitiesOf, listedIdentity } from "./identities.ts";
import { inOrder, type Objects } from "./objects.ts";
import { type Column, COLUMNS } from "./sources/columns.ts";
import { savedState, unlessEmpty } from "./state.ts";

export type BackupFormat = "yaml" | "json" | "csv";

export function objectList(items: readonly object[]): object {
  return { apiVersion: "v1", kind: "List", items };
}

export function backupText(stored: readonly Host[], objects: Objects, format: BackupFormat): string {
  const hosts = format === "csv" ? withCurrentHardware(stored, objects) : stored;
  // Two entries may share an identity only if they show that they come from a cluster, which a status does.
  const clashes = clashesAmong(hosts.flatMap((host) => identitiesOf(host, listedIdentity(host))));
  const twins = new Set(clashes.flatMap(({ owner, holder }) => [owner, holder]));
  if (format === "csv") return writeCsv(hosts.map((host) => rowOf(host, twins.has(host))));
  const list = objectList(
    inOrder(
      objects,
      hosts.map((host) => backupOf(host, twins.has(host))),
    ),
  );
  if (format === "yaml") return yamlText(list);
  // With a full history, the indentation alone can take a backup past what is read.
  const indented = jsonText(list);
  return `${Buffer.byteLength(indented) < MAX_INVENTORY_BYTES ? indented : jsonText(list, 0)}\n`;
}

/** CSV has no place for the Retirements that say which of the listed boards have been replaced. */
function withCurrentHardware(hosts: readonly Host[], objects: Objects): Host[] {
  const retirements = indexRetirements(objects.retirements);
  return hosts.map((host) => ({ ...host, spec: { ...host.spec, match: currentMatch({ host, retirements }) } }));
}

/** What a backup in CSV has no place for. */
export function lackedByCsv({ retirements, config, pools, history }: Objects): string[] {
  return [
    ...(config ? ["the RollcallConfig"] : []),
    ...(retirements.length > 0 ? [counted(retirements.length, "Retirement")] : []),
    ...(pools.length > 0 ? [counted(pools.length, "HostPool")] : []),
    ...(history.length > 0 ? ["the history"] : []),
  ];
}

/** The Host without what the cluster derives again by itself. */
function backupOf(host: Host, isTwin: boolean): object {
  const { name, labels } = host.metadata;
  const metadata = { name, labels, annotations: savedAnnotations(host) };
  const status = recordedPin(host) ?? (isTwin ? {} : undefined);
  return { apiVersion: API_VERSION, kind: "Host", metadata, spec: host.spec, status };
}

function rowOf(host: Host, isTwin: boolean): Partial<Record<Column, string>> {
  const { metadata, spec = {} } = host;
  const { [LABELS.rack]: rack, [LABELS.chassis]: chassis } = metadata.labels ?? {};
  const hasColumn = ([key, value]: [string, string]) => value !== "" && (key === LABELS.rack || key === LABELS.chassis);
  const values: Exact = {
    name: metadata.name,
    ...spec.match,
    bmc: spec.bmc?.address,
    bmcCredentials: spec.bmc?.credentialsName,
    bmcFingerprint: spec.bmc?.certificateFingerprint,
    addresses: unlessEmpty(spec.addresses),
    labels: unlessEmpty(spec.nodeLabels),
    taints: unlessEmpty(spec.taints),
    hostLabels: unlessEmpty(
      Object.fromEntries(Object.entries(metadata.labels ?? {}).filter((each) => !hasColumn(each))),
    ),
  };
  const given = (Object.keys(values) as (keyof Exact)[]).filter((column) => values[column] !== undefined);
  const altered = given.filter(
    (column) => !isDeepStrictEqual(readBack(column, cellOf(values[column])), values[column]),
  );
  const exact = unlessEmpty(Object.fromEntries(altered.map((column) => [column, values[column]])));
  return {
    ...Object.fromEntries(given.map((column) => [column, cellOf(values[column])])),
    role: spec.role,
    rack,
    chassis,
    hostAnnotations: json(savedAnnotations(host)),
    rollcallState: json({ ...savedState(host), exact }) ?? (isTwin ? "{}" : undefined),
  };
}

function readBack(column: keyof Exact, cell: string): unknown {
  try {
    return CELL_READERS[column](cell);
  } catch (error) {
    if (error instanceof BadCell) return undefined;
    throw error;
  }
}

/** It holds serials that hosts reported. With no ";" in it, no spreadsheet can start a new cell inside one. */
function json(value: object | undefined): string | undefined {
  const escape = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return unlessEmpty(value) && JSON.stringify(value).replace(/[^ -~]|;/g, escape);
}

const USUAL_COLUMNS: readonly Column[] = ["name", "serial", "uuid", "mac", "role", "rack", "labels", "taints"];

export function writeCsv(rows: readonly Partial<Record<Column, string>>[]): string {
  const columns = COLUMNS.filter((column) => USUAL_COLUMNS.includes(column) || rows.some((row) => row[column]));
  return csvText([columns, ...rows.map((row) => columns.map((column) => row[column]))]);
}
