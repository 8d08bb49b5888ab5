/** Any list of servers as rows: a container's reader gives records, and the table of sources gives their columns. */
import { InputError } from "../api/input-error.ts";
import { GROUP } from "../api/names.ts";
import { someOf } from "../text/lists.ts";
import { dig, type Mapping, scalarText } from "../text/yaml.ts";
import { readListing } from "./files/container.ts";
import { type FileRecord, MAX_INVENTORY_HOSTS, type Request, tooMany } from "./files/listing.ts";
import { hostRow } from "./host-object.ts";
import { isBackedUpKind, whyDamaged } from "./objects.ts";
import { bareWord, type Column, columnOf, COLUMNS } from "./sources/columns.ts";
import { type ChosenColumns, layoutOf, sourceOf } from "./sources/layout.ts";
import { type Row, RowReader } from "./sources/rows.ts";

export interface TableOptions {
  readonly columns?: ChosenColumns | undefined;
  readonly sheets?: readonly string[] | undefined;
  /** The column that a header must have. Default: name. */
  readonly key?: Column;
}

/** What was made of a file. */
export interface Reading {
  /** Such as "NetBox devices, in CSV". */
  readonly format: string;
  /** The headings or paths that each column was read from. */
  readonly columns: readonly (readonly [Column, readonly string[]])[];
  /** The headings that give no column. */
  readonly ignored: readonly string[];
  /** One line for each row, entry, sheet or list that gave no host. */
  readonly skipped: readonly string[];
  /** The file is one page of an API's longer answer. */
  readonly isPartial: boolean;
}

export interface Table {
  readonly rows: readonly Row[];
  /** A backup's objects of other kinds. */
  readonly objects: readonly Mapping[];
  readonly reading: Reading;
}

export async function readTable(bytes: Buffer, file: string, options: TableOptions = {}): Promise<Table> {
  const chosen = options.columns ?? new Map<Column, string>();
  const listing = await readListing(bytes, requestFor(file, chosen, options));
  const reader = new RowReader(chosen);
  const objects: Mapping[] = [];

  function rowOf(record: FileRecord): Row | undefined {
    const { place, fields } = record;
    const apiVersion = scalarText(fields["apiVersion"]);
    if (isBackedUpKind(fields)) {
      const problem = whyDamaged(fields);
      if (problem !== undefined) return { place, cells: {}, problems: [problem] };
      objects.push(fields);
    } else if (apiVersion?.startsWith(GROUP) || (fields["kind"] === "Host" && "metadata" in fields)) {
      reader.sources.add("Host objects");
      return { place, author: record.isListItem ? "cluster" : undefined, ...hostRow(fields) };
    } else if (apiVersion === undefined || chosen.has("name") ? fields["kind"] !== "Secret" : sourceOf(fields)) {
      return reader.read(record);
    } else {
      const name = scalarText(dig(fields, "metadata", "name"));
      reader.skipped.push(`${place}${name ? ` (${name})` : ""}, which is of kind ${scalarText(fields["kind"])}`);
    }
    return undefined;
  }
  const rows = listing.records.flatMap((record) => rowOf(record) ?? []);
  if (rows.length > MAX_INVENTORY_HOSTS) throw tooMany(file, MAX_INVENTORY_HOSTS, "hosts");

  const skipped = [...listing.skipped, ...reader.skipped];
  const ignored = [...reader.ignored];
  if (rows.length + objects.length === 0 && reader.skipped.length > 0) {
    throw new InputError(`${file} lists no host that can be used`, skipped);
  }
  for (const [column, path] of chosen) {
    if (path === "" || reader.columns.has(column) || rows.every(({ problems }) => problems?.length)) continue;
    const others = ignored.length > 0 ? `; it has ${someOf(ignored)}` : "";
    throw new InputError(`${file} has nothing under "${path}", which --column gives as the ${column}${others}`);
  }
  const columns = COLUMNS.flatMap((column) => {
    const paths = reader.columns.get(column);
    return paths ? [[column, [...paths]] as const] : [];
  });
  const format = `${[...reader.sources].join(" and ") || "a list of hosts"}, in ${listing.container}`;
  return { rows, objects, reading: { format, columns, ignored, skipped, isPartial: listing.isPartial ?? false } };
}

function requestFor(file: string, chosen: ChosenColumns, { sheets = [], key = "name" }: TableOptions): Request {
  const spelling = (heading: string) => bareWord(heading) || heading;
  const given = new Map(
    [...chosen].filter(([, path]) => path !== "").map(([column, path]) => [spelling(path), column]),
  );
  return {
    file,
    sheets,
    key,
    columnOf: (heading) => (given.size > 0 ? given.get(spelling(heading)) : undefined) ?? columnOf(heading),
    isHost: (fields) => !!layoutOf(fields, chosen).origins.get(key)?.paths.length,
  };
}
