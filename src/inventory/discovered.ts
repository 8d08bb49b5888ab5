/** From what BMCs report to the rows of an inventory that can be applied as it is. */
import { authorityOf, type BmcAddress, formatBmcAddress } from "../net/bmc-address.ts";
import { BadCell, CELL_READERS } from "./cells.ts";
import { cellOf, Exact } from "./exact.ts";
import type { Values } from "./inventory.ts";
import type { Column } from "./sources/columns.ts";

export type Cells = Partial<Record<Column, string>>;

/** A row of any format as CSV holds it. */
export function cellsOf(values: Values): Cells {
  const isPlain = (column: string, value: unknown) => typeof value === "string" || column in Exact.entries;
  return Object.fromEntries(
    Object.entries(values).map(([column, value]) => [
      column,
      isPlain(column, value) ? cellOf(value as Exact[keyof Exact]) : JSON.stringify(value),
    ]),
  );
}

export interface Discovery {
  /** What the list gave. It is kept, and only what it lacks is filled in. */
  readonly cells: Cells;
  readonly address: BmcAddress;
  readonly pin: string;
  readonly systems: readonly {
    readonly path: string;
    readonly serial: string | undefined;
    readonly uuid: string | undefined;
    readonly hostName: string | undefined;
  }[];
}

export function discoveredRows(discoveries: readonly Discovery[]): { rows: Cells[]; warnings: string[] } {
  const warnings: string[] = [];
  const firstSeen = new Map<string, string>();
  const drafts = discoveries.flatMap(({ cells, address, pin, systems }) => {
    const isOneHost = systems.length === 1;
    if (!isOneHost) {
      warnings.push(`${authorityOf(address)} has ${systems.length} systems: delete the row of any that is not a host`);
    }
    const given: Cells = isOneHost ? cells : { bmcCredentials: cells.bmcCredentials };
    return systems.flatMap((system) => {
      const bmc = formatBmcAddress({ ...address, systemPath: system.path }, /^(.*):\/\//.exec(cells.bmc ?? "")?.[1]);
      const serial = given.serial || usable("serial", system.serial);
      // A BMC may show the UUID's bytes in another order than the host does, so a serial is the safer match.
      const uuid = given.uuid || (serial ? undefined : system.uuid);
      const identity = serial ? `serial ${serial}` : `UUID ${uuid}`;
      const twin = firstSeen.get(identity);
      if (twin !== undefined) {
        warnings.push(`${bmc} is left out: it has the ${identity}, as ${twin} does`);
        return [];
      }
      firstSeen.set(identity, bmc);
      const row = { ...given, serial, uuid, bmc, bmcFingerprint: pin };
      return { row, hostName: given.name ? undefined : usable("name", system.hostName) };
    });
  });

  // A name that several systems report is a factory default.
  const uses = new Map<string | undefined, number>();
  const nameOf = ({ row, hostName }: (typeof drafts)[number]) => row.name ?? hostName;
  for (const draft of drafts) uses.set(nameOf(draft), (uses.get(nameOf(draft)) ?? 0) + 1);
  const rows = drafts.map(({ row, hostName }) => {
    const name = row.name || (uses.get(hostName) === 1 ? hostName : undefined);
    const cause = hostName ? `the host name ${hostName}, which another row has too` : "no host name of its own";
    if (!name) warnings.push(`${row.bmc} reports ${cause}: fill in the name`);
    return { ...row, name };
  });
  return { rows, warnings };
}

/** Nothing for a value that an inventory would refuse, such as the name `localhost`. */
function usable(column: "name" | "serial", text: string | undefined): string | undefined {
  try {
    return text ? CELL_READERS[column](text) : undefined;
  } catch (error) {
    if (error instanceof BadCell) return undefined;
    throw error;
  }
}
