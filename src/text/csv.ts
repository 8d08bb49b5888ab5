import { stringify } from "csv-stringify/sync";

/** A spreadsheet that opens this takes no cell for a formula. */
export function csvText(rows: readonly (readonly (string | undefined)[])[]): string {
  return stringify([...rows], {
    // Where the list separator is not a comma, an unquoted one would start a new cell.
    quoted_match: /[;\t|]/,
    // The escapes are the full-width forms of the four signs.
    cast: { string: (text) => (/^\s*[-=+@'\uff1d\uff0b\uff0d\uff20]|^[\t\r]/.test(text) ? `'${text}` : text) },
  });
}
