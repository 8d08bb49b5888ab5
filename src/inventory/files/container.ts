/** Chooses the reader for a file: by its first bytes, then by its extension, then by how its text starts. */
import { InputError } from "../../api/input-error.ts";
import { decodeText } from "../../text/decode.ts";
import { readCsv } from "./csv.ts";
import { readDocuments } from "./documents.ts";
import { INI_SECTION, readIni } from "./ini.ts";
import type { Listing, Request } from "./listing.ts";

/** A zip file, and the compound file of .xls. */
const WORKBOOK_STARTS = ["504b0304", "d0cf11e0"];
const INI_HOST = /^[\w.:[\]-]+[ \t]+\w+=/;
const YAML_START = /^(---|- |[{[]|[\w"'.-]+:(\s|$))/;
const YAML_ANYWHERE = /^(apiVersion:|hosts:|items:|- name:)/m;

export async function readListing(bytes: Buffer, request: Request): Promise<Listing> {
  if (WORKBOOK_STARTS.includes(bytes.toString("hex", 0, 4))) {
    const { readWorkbook } = await import("./workbook.ts");
    return readWorkbook(bytes, request);
  }
  const text = decodeText(bytes);
  if (!/\S/.test(text)) throw new InputError(`${request.file} is empty`);
  const reader = readerOf(text.slice(0, 64 * 1024), request.file);
  if (request.sheets.length > 0 && reader !== readDocuments) {
    throw new InputError(`${request.file} has no sheets, so --sheet does not apply`);
  }
  return reader(text, request);
}

function readerOf(start: string, file: string): (text: string, request: Request) => Listing {
  if (/\.(csv|tsv)$/i.test(file)) return readCsv;
  if (/\.(ya?ml|json)$/i.test(file)) return readDocuments;
  const [first = "", second = first] = start.split(/[\r\n]+/).filter((line) => !/^\s*([#;]|$)/.test(line));
  if (/\.ini$/i.test(file) || INI_SECTION.test(start) || INI_HOST.test(first)) return readIni;
  // A sheet's title, such as "Order: 4711", looks like YAML too, but the line after it does not.
  const isYaml = YAML_START.test(first) && (/^\s*[{[]/.test(first) || /^\s/.test(second) || YAML_START.test(second));
  return isYaml || YAML_ANYWHERE.test(start) ? readDocuments : readCsv;
}
