/** What every container is read into: records, whose fields still have the names that the file gave them. */
import { InputError } from "../../api/input-error.ts";
import type { Mapping } from "../../text/yaml.ts";

export interface FileRecord {
  /** Such as "row 7". No two records have the same. */
  readonly place: string;
  readonly fields: Mapping;
  /** What is wrong with its shape. Its fields cannot be trusted then. */
  readonly problem?: string | undefined;
  /** It is an item of a Kubernetes List. */
  readonly isListItem?: boolean | undefined;
}

export interface Listing {
  /** Such as "CSV". */
  readonly container: string;
  readonly records: readonly FileRecord[];
  /** One line for each part of the file that might have held hosts and was not read. */
  readonly skipped: readonly string[];
  /** It is one page of an API's longer answer. */
  readonly isPartial?: boolean;
}

/** What a reader must know to find the hosts in its file. */
export interface Request {
  /** The file's name, for messages. */
  readonly file: string;
  /** The sheets of a workbook, or the lists of a YAML file, that the user chose. */
  readonly sheets: readonly string[];
  /** The column that every header must have. */
  readonly key: string;
  columnOf(this: void, heading: string): string | undefined;
  /** Whether these fields are one host's. */
  isHost(this: void, fields: Mapping): boolean;
}

export const MAX_INVENTORY_BYTES = 32 * 1024 * 1024;
export const MAX_INVENTORY_HOSTS = 25_000;
/** These count a sheet's empty rows, a backup's Retirements, and a tool's devices that are not servers. */
export const MAX_RECORDS = 4 * MAX_INVENTORY_HOSTS;
export const MAX_CELLS = 4_000_000;

export function tooMany(file: string, limit: number, things: string): InputError {
  return new InputError(`${file} has more than ${limit} ${things}: split it`);
}

/** A server's parts have names, serials and MACs of their own. */
export const PART =
  /(?<![a-z])(bmc|ipmi|ilo|i?drac|cimc|imm|xcc|irmc|oob|disk|drive|ssd|hdd|nvme|raid|psu|dimm|gpu|switch|enclosure)s?(?![a-z])/i;

/** Whether these headings say which hosts there are, and how to recognise them. */
export function identifiesHosts(headings: readonly string[], { key, columnOf }: Request): boolean {
  const columns = new Set(headings.map(columnOf));
  return columns.has(key) && ["serial", "uuid", "mac"].some((identity) => columns.has(identity));
}
