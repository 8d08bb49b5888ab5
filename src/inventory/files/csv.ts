/** CSV as spreadsheets and vendors save it. */
import { CsvError, type Options, parse } from "csv-parse/sync";
import { InputError } from "../../api/input-error.ts";
import { occursMoreThan } from "../../text/limits.ts";
import { bestHeader, findHeader, type Grid, gridRecords, MAX_HEADER_ROW, noHeader } from "./grid.ts";
import { type Listing, MAX_CELLS, MAX_RECORDS, type Request, tooMany } from "./listing.ts";

const DELIMITERS = [",", ";", "\t", "|"];
const MAX_HEADER_LENGTH = 256 * 1024;
const LENIENT: Options = {
  ltrim: true,
  relax_quotes: true,
  record_delimiter: ["\r\n", "\n", "\r"],
  relax_column_count: true,
  max_record_size: 4 * 1024 * 1024,
};

/** The parser's own messages quote the cell, which may be a password. */
const CAUSES: Readonly<Record<string, string>> = {
  CSV_QUOTE_NOT_CLOSED: "a quote is never closed",
  CSV_MAX_RECORD_SIZE: "it is too long, or a quote is never closed",
};

export function readCsv(text: string, request: Request): Listing {
  const start = text.slice(0, MAX_HEADER_LENGTH);
  const header = bestHeader(
    DELIMITERS.flatMap((delimiter) => {
      const grid = parse(start, { ...LENIENT, delimiter, to: MAX_HEADER_ROW, skip_records_with_error: true });
      const best = findHeader(grid, request);
      return best ? { ...best, delimiter } : [];
    }),
  );
  if (!header?.known.has(request.key)) throw noHeader(header, request);

  const grid = gridOf(text, header.delimiter, request.file);
  const unended = /[\r\n]/.test(text.slice(-1)) ? undefined : grid.length - 1;
  const listing = gridRecords(grid, header, request, (cells, width, index) => {
    if (cells.slice(width).some(Boolean)) {
      return `has more cells than the header: put quotes around a cell that holds ${JSON.stringify(header.delimiter)}`;
    }
    const isCutOff = index === unended && cells.length < width;
    return isCutOff
      ? "is short and has no line end, so the file seems cut off: if it is whole, end the line"
      : undefined;
  });
  return { container: "CSV", ...listing };
}

function gridOf(text: string, delimiter: string, file: string): Grid {
  if (occursMoreThan(MAX_CELLS, new RegExp(`[${delimiter}]`, "g"), text)) {
    throw new InputError(`${file} has more than ${MAX_CELLS} cells: delete the empty and unused columns`);
  }
  try {
    const grid = parse(text, { ...LENIENT, delimiter, to: MAX_RECORDS + 1 });
    if (grid.length > MAX_RECORDS) throw tooMany(file, MAX_RECORDS, "rows");
    return grid;
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const cause = CAUSES[error.code] ?? "a cell goes on after its closing quote";
    throw new InputError(`${file} is not valid CSV: row ${Number(error["records"]) + 1}: ${cause}`);
  }
}
