/** Excel's and LibreOffice's workbooks. Only this file loads the library, and only a workbook loads this file. */
import { type CellObject, read, SSF, type WorkBook, type WorkSheet } from "@e965/xlsx";
import { InputError } from "../../api/input-error.ts";
import { bestHeader, findHeader, type Grid, gridRecords, type Header, noHeader } from "./grid.ts";
import { identifiesHosts, type Listing, MAX_CELLS, MAX_RECORDS, type Request, tooMany } from "./listing.ts";
import { unpacked } from "./unpack.ts";

interface Sheet {
  readonly name: string;
  readonly isHidden: boolean;
  readonly grid: Grid;
  readonly header: Header | undefined;
}

/** A spreadsheet keeps 15 digits of a number, and makes the rest zeros. */
const LOSSY_FROM = 1e15;

export function readWorkbook(bytes: Buffer, request: Request): Listing {
  const workbook = parse(bytes, request.file);
  const budget = { cells: MAX_CELLS, file: request.file };
  const all = workbook.SheetNames.map((name, index): Sheet => {
    const isWanted = request.sheets.length === 0 || request.sheets.some((each) => isNamed(name, each));
    const grid = isWanted ? gridOf(workbook.Sheets[name] ?? {}, budget) : [];
    return { name, isHidden: !!workbook.Workbook?.Sheets?.[index]?.Hidden, grid, header: findHeader(grid, request) };
  });
  const chosen = request.sheets.length > 0 ? named(all, request) : [likeliest(all, request)];
  const listings = chosen.map(({ name, grid, header }) => {
    if (!header?.known.has(request.key)) throw noHeader(header, { ...request, file: `"${name}" of ${request.file}` });
    const { records, skipped } = gridRecords(grid, header, request);
    const within = (place: string) => (chosen.length > 1 ? `"${name}" ${place}` : place);
    return { records: records.map((each) => ({ ...each, place: within(each.place) })), skipped: skipped.map(within) };
  });
  const others = all.filter((sheet) => !chosen.includes(sheet) && sheet.grid.length > 0);
  return {
    container: `a workbook, sheet ${namesOf(chosen)}`,
    records: listings.flatMap(({ records }) => records),
    skipped: [...listings.flatMap(({ skipped }) => skipped), ...others.map(({ name }) => `the sheet "${name}"`)],
  };
}

function parse(bytes: Buffer, file: string): WorkBook {
  try {
    const plain = bytes.toString("latin1", 0, 2) === "PK" ? Buffer.from(unpacked(bytes, file)) : bytes;
    const unused = { cellText: false, cellHTML: false, cellFormula: false };
    return read(plain, { dense: true, cellNF: true, sheetRows: MAX_RECORDS + 1, ...unused });
  } catch (cause) {
    if (cause instanceof InputError) throw cause;
    throw new InputError(`${file} is not a workbook, or is damaged, cut off or protected by a password`);
  }
}

function isNamed(name: string, given: string): boolean {
  return name.trim().toLowerCase() === given.trim().toLowerCase();
}

function namesOf(sheets: readonly Sheet[]): string {
  return sheets.map(({ name }) => `"${name}"`).join(", ");
}

function named(all: readonly Sheet[], { file, sheets }: Request): Sheet[] {
  const absent = sheets.find((given) => !all.some(({ name }) => isNamed(name, given)));
  if (absent !== undefined) throw new InputError(`${file} has no sheet "${absent}", only ${namesOf(all)}`);
  return all.filter(({ name }) => sheets.some((given) => isNamed(name, given)));
}

/** Two sheets with names and serials may be two racks, or the servers and their disks. Only the user knows. */
function likeliest(all: readonly Sheet[], request: Request): Sheet {
  const rank = ({ header, isHidden }: Sheet) =>
    header?.known.has(request.key) ? (identifiesHosts(header.headings, request) ? 4 : 2) - Number(isHidden) : 0;
  const top = all.reduce((best, sheet) => Math.max(best, rank(sheet)), 1);
  const [sheet, ...rivals] = all.filter((each) => rank(each) === top);
  if (sheet === undefined) throw noHeader(bestHeader(all.flatMap(({ header }) => header ?? [])), request);
  if (rivals.length === 0) return sheet;
  throw new InputError(
    `${request.file} may list hosts on each of ${namesOf([sheet, ...rivals])}: give --sheet for each one to read`,
  );
}

function gridOf(sheet: WorkSheet, budget: { cells: number; file: string }): Grid {
  const rows = (sheet["!data"] ?? []) as (CellObject[] | undefined)[];
  if (rows.length > MAX_RECORDS) throw tooMany(budget.file, MAX_RECORDS, "rows");
  const spend = (cells: number) => {
    budget.cells -= cells;
    if (budget.cells < 0) throw tooMany(budget.file, MAX_CELLS, "cells");
  };
  const grid = Array.from(rows, (row = []) => {
    spend(row.length);
    return Array.from(row, shown);
  });
  // A cell that is merged down several rows, as a rack's often is, counts for each of them.
  for (const { s: first, e: last } of sheet["!merges"] ?? []) {
    for (const row of grid.slice(first.r + 1, last.r + 1)) {
      spend(first.c + 1);
      while (row.length > 0 && row.length <= first.c) row.push("");
      if (row.length > 0) row[first.c] = grid[first.r]?.[first.c] ?? "";
    }
  }
  return grid;
}

/** A number is read as its format shows it, leading zeros included, but never as the column's width would cut it. */
function shown(cell: CellObject | undefined): string {
  if (cell?.t === "e") return cell.w ?? "#VALUE!";
  if (typeof cell?.v !== "number") return String(cell?.v ?? "");
  if (Math.abs(cell.v) >= LOSSY_FROM) return cell.v.toExponential().toUpperCase();
  const isPlain = typeof cell.z !== "string" || /^(general|@)$|e\+|#,#|\.0/i.test(cell.z);
  return isPlain ? String(cell.v) : formatted(cell.z, cell.v);
}

function formatted(format: unknown, value: number): string {
  try {
    return (SSF as { format(format: unknown, value: number): string }).format(format, value);
  } catch {
    // The library does not know every format. An error value is refused, but only in a column that is read.
    return "#NUM!";
  }
}
