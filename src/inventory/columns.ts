/** An inventory's columns, and what vendors and people call them. */
import { InputError } from "../api/input-error.ts";
import type { Mapping } from "../text/yaml.ts";

/** Each column's other names, with all but letters and digits taken out. */
const OTHER_NAMES = {
  name: ["host", "hostname", "node", "nodename", "servername", "fqdn"],
  serial: [
    "serialnumber",
    "serialno",
    "serialnr",
    "serialnum",
    "sn",
    "servicetag",
    "svctag",
    "systemserial",
    "systemserialnumber",
  ],
  uuid: ["systemuuid", "smbiosuuid", "productuuid", "biosuuid", "guid", "systemguid"],
  mac: ["macaddress", "macaddr", "mac1", "macaddress1", "bootmac", "bootmacaddress", "pxemac", "nicmac", "nic1mac"],
  role: ["noderole", "hostrole"],
  rack: ["rackid", "rackname", "rackno", "racknumber"],
  chassis: ["chassisid", "chassisname"],
  labels: ["label", "nodelabels"],
  taints: ["taint", "nodetaints"],
  hostLabels: [],
  hostAnnotations: [],
  keyFingerprint: ["fingerprint"],
  secretHash: [],
  rollcallState: [],
} as const;

export type Column = keyof typeof OTHER_NAMES;
export const COLUMNS = Object.keys(OTHER_NAMES) as Column[];

/** One host as the file gives it. A cell is text in CSV, and may be a list or a mapping in YAML. */
export interface Row {
  /** Such as "row 7". */
  readonly place: string;
  readonly cells: Partial<Record<Column, unknown>>;
  /** What is wrong with the row's shape. */
  readonly problems?: readonly string[];
  /** Whether the file has the form that `export` writes. Only in a List has no spreadsheet been at the cells. */
  readonly isExport?: "exact" | "edited" | undefined;
}

export interface Table {
  readonly rows: readonly Row[];
  /** A backup's objects of other kinds. */
  readonly objects?: readonly Mapping[];
  /** The headings that name no column. */
  readonly ignored: readonly string[];
}

export const MAX_INVENTORY_BYTES = 32 * 1024 * 1024;
export const MAX_INVENTORY_HOSTS = 25_000;

export function tooManyHosts(file: string): InputError {
  return new InputError(`${file} lists more than ${MAX_INVENTORY_HOSTS} hosts: split it`);
}

const BY_SPELLING = new Map<string, Column>(
  COLUMNS.flatMap((column) => [column.toLowerCase(), ...OTHER_NAMES[column]].map((name) => [name, column] as const)),
);

export function bareWord(text: string): string {
  return text.toLowerCase().replace(/[^a-z0-9]/g, "");
}

/** A remark in brackets does not count, unless it names a BMC, whose name and MAC are not the host's. */
export function columnOf(heading: string): Column | undefined {
  return BY_SPELLING.get(bareWord(heading.replace(/\((?![^()]*(bmc|ipmi|ilo|drac))[^()]*\)/gi, "")));
}

/** Says so if two headings mean the same column, since either could be the one that is meant. */
export function repeatedColumns(headings: readonly string[]): string[] {
  const first = new Map<Column, string>();
  return headings.flatMap((heading) => {
    const column = columnOf(heading);
    if (column === undefined) return [];
    const earlier = first.get(column);
    if (earlier !== undefined) return [`"${earlier}" and "${heading}" both give the ${column}: rename or remove one`];
    first.set(column, heading);
    return [];
  });
}
