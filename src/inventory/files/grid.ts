/** Rows of cells, from CSV or a workbook's sheet, to records. */
import { InputError } from "../../api/input-error.ts";
import { isErrorValue, trimmed } from "./cell-text.ts";
import { type FileRecord, identifiesHosts, type Listing, PART, type Request } from "./listing.ts";

export type Grid = readonly (readonly string[])[];

export interface Header {
  /** Counted from 0. */
  readonly index: number;
  readonly headings: readonly string[];
  readonly known: ReadonlySet<string>;
}

export class NoHeader extends InputError {}

export const MAX_HEADER_ROW = 50;

/** Spreadsheets keep a cell as text by ="00123" or a leading apostrophe. */
function cellText(cell: string): string {
  const text = trimmed(cell);
  return /^="(.*)"$/.exec(text)?.[1] ?? text.replace(/^'/, "");
}

/** The row that has the most known headings. */
export function findHeader(grid: Grid, { columnOf }: Request): Header | undefined {
  return bestHeader(
    grid.slice(0, MAX_HEADER_ROW).map((row, index) => {
      const headings = row.map(cellText);
      return { index, headings, known: new Set(headings.flatMap((heading) => columnOf(heading) ?? [])) };
    }),
  );
}

export function bestHeader<H extends Header>(candidates: readonly H[]): H | undefined {
  return candidates.toSorted((a, b) => b.known.size - a.known.size || b.headings.length - a.headings.length)[0];
}

export function noHeader(best: Header | undefined, { file, key }: Request): NoHeader {
  const remedy = `name its heading with --column ${key}=HEADING`;
  return new NoHeader(
    best?.known.size
      ? `${file} has no "${key}" column in its header, row ${best.index + 1}: ${remedy}`
      : `${file} has no header in its first ${MAX_HEADER_ROW} rows: add one such as "${key},serial", or ${remedy}`,
  );
}

/** `whyMisshapen` is asked about each row. A second table may follow the first, under a header of its own. */
export function gridRecords(
  grid: Grid,
  header: Header,
  request: Request,
  whyMisshapen: (cells: readonly string[], width: number, index: number) => string | undefined = () => undefined,
): Omit<Listing, "container"> {
  const records: FileRecord[] = [];
  const skipped: string[] = [];
  const mainHeadings = headingsOf(header.headings, grid[header.index - 1], request);
  let headings: readonly string[] | undefined;
  for (const [index, row] of grid.entries()) {
    const place = `row ${index + 1}`;
    const cells = row.map(cellText);
    const filled = cells.filter(Boolean).length;
    if (filled === 0) continue;
    if (header.headings.every((heading, at) => heading === (cells[at] ?? ""))) {
      headings = mainHeadings;
    } else if (identifiesHosts(cells, request)) {
      const followsHost = records.at(-1)?.place === `row ${index}`;
      headings = headingsOf(cells, followsHost ? [] : grid[index - 1], request);
    } else if (headings === undefined) {
      if (filled > 1) skipped.push(`${place}, which is above the header`);
    } else if (isComment(cells, filled === 1 || request.columnOf(headings[0] ?? "") === request.key)) {
      if (filled > 1) skipped.push(`${place}, which starts with "#"`);
    } else {
      const fields = Object.fromEntries(headings.map((heading, at) => [heading, cells[at] ?? ""]));
      records.push({ place, fields, problem: whyMisshapen(cells, headings.length, index) });
    }
  }
  return { records, skipped };
}

function isComment([first = ""]: readonly string[], mayBe: boolean): boolean {
  return mayBe && first.startsWith("#") && !isErrorValue(first);
}

/** A heading such as "iDRAC" in the row above spans the columns up to the next, and makes "MAC" below it the BMC's. */
function headingsOf(cells: readonly string[], above: readonly string[] = [], { key, columnOf }: Request): string[] {
  const counts = new Map<string, number>();
  // A title may mention disks too, but it starts at or before the hosts' names.
  const groups = above.map(cellText);
  const isTitle = groups.findLastIndex(Boolean) <= cells.findIndex((cell) => columnOf(cell) === key);
  let group = "";
  return cells.map((cell, at) => {
    if (!isTitle && groups[at]) group = groups[at];
    const heading = cell !== "" && PART.test(group) ? `${group} ${cell}` : cell;
    const count = (counts.get(heading) ?? 0) + 1;
    counts.set(heading, count);
    return count > 1 && heading !== "" ? `${heading} (${count})` : heading;
  });
}
