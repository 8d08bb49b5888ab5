/** The BMCs that `discover` is to ask: from its arguments, a plain list, or any inventory with a `bmc` column. */
import { InputError } from "../../api/input-error.ts";
import { type Cells, cellsOf } from "../../inventory/discovered.ts";
import { MAX_INVENTORY_BYTES, MAX_INVENTORY_HOSTS, tooMany } from "../../inventory/files/listing.ts";
import { valuesOf } from "../../inventory/inventory.ts";
import { columnOf } from "../../inventory/sources/columns.ts";
import type { Row } from "../../inventory/sources/rows.ts";
import { readTable } from "../../inventory/table.ts";
import { formatBmcAddress, parseBmcAddress } from "../../net/bmc-address.ts";
import type { Wanted } from "../../redfish/survey.ts";
import { decodeText } from "../../text/decode.ts";
import { readInputFile } from "../ui/input-file.ts";
import { chosenColumns } from "../ui/inventory-file.ts";
import { remark } from "../ui/terminal.ts";
import type { DiscoverOptions } from "./options.ts";

export interface ListedBmc extends Wanted {
  readonly cells: Cells;
}

export async function loadBmcList(addresses: readonly string[], options: DiscoverOptions): Promise<ListedBmc[]> {
  const { from } = options;
  if ((from === undefined) === (addresses.length === 0)) throw new InputError("give either addresses or --from FILE");
  const rows = from ? await readRows(from, options) : addresses.map((text, at) => bareRow(`argument ${at + 1}`, text));
  const problems: string[] = [];
  const bmcs = new Map<string, ListedBmc>();
  for (const row of rows) {
    const faults = [...(row.problems ?? [])];
    const values = valuesOf(row, faults, "bmc");
    const parsed = parseBmcAddress(values.bmc ?? "");
    if (parsed.ok) {
      const { bmcFingerprint: pin, serial, uuid, name } = values;
      const key = formatBmcAddress(parsed.address);
      const earlier = bmcs.get(key);
      if (earlier === undefined)
        bmcs.set(key, { address: parsed.address, pin, expected: { serial, uuid }, cells: cellsOf(values) });
      else if (earlier.cells.name !== name) faults.push(`${key} is also another host's BMC`);
    } else if (faults.length === 0) faults.push("has no Redfish address");
    problems.push(...faults.map((fault) => `${row.place}: ${fault}`));
  }
  if (problems.length > 0) throw new InputError("the list cannot be used, so no BMC was contacted", problems);
  if (bmcs.size === 0) throw new InputError(`${from} lists no BMC`);
  return [...bmcs.values()];
}

function bareRow(place: string, text: string): Row {
  const parsed = parseBmcAddress(text);
  return parsed.ok ? { place, cells: { bmc: text } } : { place, cells: {}, problems: [`the address ${parsed.fault}`] };
}

async function readRows(path: string, { column = [], sheet }: DiscoverOptions): Promise<readonly Row[]> {
  const file = path === "-" ? "standard input" : path;
  const bytes = await readInputFile(path, MAX_INVENTORY_BYTES);
  const list = column.length === 0 ? plainList(decodeText(bytes), file) : undefined;
  if (list !== undefined) return list;
  const { rows, reading } = await readTable(bytes, file, { key: "bmc", columns: chosenColumns(column), sheets: sheet });
  if (reading.ignored.length > 0) remark(`Ignoring these columns of ${file}: ${reading.ignored.join(", ")}`);
  for (const part of reading.skipped) remark(`Skipping ${part}`);
  return rows;
}

/** Gives nothing unless each line is one word that is no column's heading, apart from comments and empty lines. */
function plainList(text: string, file: string): Row[] | undefined {
  const rows: Row[] = [];
  let number = 0;
  for (const [line] of text.matchAll(/[^\r\n]*(?:\r\n?|\n|$)/g)) {
    const word = line.replace(/(^|\s)#.*/s, "").trim();
    number++;
    if (word === "") continue;
    if (/[\s,;|"\0]/.test(word) || columnOf(word) !== undefined) return undefined;
    if (rows.push(bareRow(`line ${number}`, word)) > MAX_INVENTORY_HOSTS)
      throw tooMany(file, MAX_INVENTORY_HOSTS, "BMCs");
  }
  return rows;
}
