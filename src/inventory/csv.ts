/** CSV as spreadsheets and vendors save it, in and out. */
import { CsvError, type Options, parse } from "csv-parse/sync";
import { stringify } from "csv-stringify/sync";
import { InputError } from "../api/input-error.ts";
import { occursMoreThan } from "../text/limits.ts";
import {
  type Column,
  columnOf,
  COLUMNS,
  MAX_INVENTORY_HOSTS,
  repeatedColumns,
  type Row,
  type Table,
} from "./columns.ts";

interface Header {
  readonly delimiter: string;
  /** Counted from 1, as a spreadsheet does. */
  readonly row: number;
  readonly headings: readonly string[];
}

const DELIMITERS = [",", ";", "\t", "|"];
const MAX_HEADER_ROW = 50;
/** A sheet often ends in thousands of empty rows, which count here. */
const MAX_ROWS = 4 * MAX_INVENTORY_HOSTS;
const MAX_CELLS = 4_000_000;
const LENIENT: Options = {
  bom: true,
  ltrim: true,
  relax_quotes: true,
  record_delimiter: ["\r\n", "\n", "\r"],
  relax_column_count: true,
  max_record_size: 4 * 1024 * 1024,
};

export function readCsv(bytes: Buffer, file: string): Table {
  const { delimiter, row: headerRow, headings } = findHeader(bytes, file);
  const repeated = repeatedColumns(headings);
  if (repeated.length > 0) throw new InputError(`${file} has an ambiguous header in row ${headerRow}`, repeated);
  const columns = headings.map(columnOf);

  const isExport = columns.includes("rollcallState") ? "edited" : undefined;
  const endsInMidLine = !/[\r\n]\0?$/.test(bytes.subarray(-2).toString());

  const rows = records(bytes, file, delimiter).flatMap((record, index, all): Row[] => {
    const texts = record.map(cellText);
    const filled = texts.filter(Boolean).length;
    const isComment = texts[0]?.startsWith("#") && (filled === 1 || columns[0] === "name");
    const isHeader = headings.every((heading, column) => heading === (texts[column] ?? ""));
    if (index < headerRow || filled === 0 || isComment || isHeader) return [];
    const cells = Object.fromEntries(columns.flatMap((column, at) => (column ? [[column, texts[at]]] : [])));
    const problems = texts.slice(headings.length).some(Boolean)
      ? [`has more cells than the header: put quotes around a cell that holds ${JSON.stringify(delimiter)}`]
      : [];
    if (endsInMidLine && index === all.length - 1 && record.length < headings.length) {
      problems.push("is short and has no line end, so the file seems cut off: if it is whole, end the line");
    }
    return [{ place: `row ${index + 1}`, cells, problems, isExport }];
  });
  return { rows, ignored: headings.filter((heading, at) => heading !== "" && columns[at] === undefined) };
}

function records(bytes: Buffer, file: string, delimiter: string): string[][] {
  if (occursMoreThan(MAX_CELLS, new RegExp(`[${delimiter}]`, "g"), bytes.toString("latin1"))) {
    throw new InputError(`${file} has more than ${MAX_CELLS} cells: delete the empty and unused columns`);
  }
  try {
    const all = parse(bytes, { ...LENIENT, delimiter, to: MAX_ROWS + 1 });
    if (all.length > MAX_ROWS) throw new InputError(`${file} has more than ${MAX_ROWS} rows: split it`);
    return all;
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const cause = error.code === "CSV_QUOTE_NOT_CLOSED" ? "a quote is never closed" : error.message;
    throw new InputError(`${file} is not valid CSV: row ${Number(error["records"]) + 1}: ${cause}`);
  }
}

/** The header is the row, under any delimiter, that has a name column and the most other known ones. */
function findHeader(bytes: Buffer, file: string): Header {
  const start = bytes.subarray(0, 256 * 1024);
  const candidates = DELIMITERS.flatMap((delimiter) =>
    parse(start, { ...LENIENT, delimiter, to: MAX_HEADER_ROW, skip_records_with_error: true }).map((record, index) => {
      const headings = record.map(cellText);
      const known = new Set(headings.flatMap((heading) => columnOf(heading) ?? []));
      return { delimiter, row: index + 1, headings, known };
    }),
  );
  const [best] = candidates.toSorted((a, b) => b.known.size - a.known.size || b.headings.length - a.headings.length);
  if (best?.known.has("name")) return best;
  if (best?.known.size) throw new InputError(`${file} has no "name" column in its header, row ${best.row}`);
  throw new InputError(
    `${file} has no header in its first ${MAX_HEADER_ROW} rows: expected one such as "name,serial", in CSV`,
  );
}

/** Spreadsheets keep a cell as text by ="00123" or a leading apostrophe, and pasted text brings invisible characters. */
function cellText(cell: string): string {
  const text = cell.replace(/\p{Cf}/gu, "").trim();
  return /^="(.*)"$/.exec(text)?.[1] ?? text.replace(/^'/, "");
}

const USUAL_COLUMNS: readonly Column[] = ["name", "serial", "uuid", "mac", "role", "rack", "labels", "taints"];

export function writeCsv(rows: readonly Partial<Record<Column, string>>[]): string {
  const columns = COLUMNS.filter((column) => USUAL_COLUMNS.includes(column) || rows.some((row) => row[column]));
  return stringify([...rows], {
    header: true,
    columns,
    // Where the list separator is not a comma, an unquoted one would start a new cell.
    quoted_match: /[;\t|]/,
    cast: { string: (text) => (/^\s*[-=+@'＝＋－＠]|^[\t\r]/.test(text) ? `'${text}` : text) },
  });
}
