/** An inventory's columns, and what vendors and people call them. */
import { PART } from "../files/listing.ts";

/** Each column's other names, with all but letters and digits taken out. */
const OTHER_NAMES = {
  name: ["host", "hostname", "node", "nodename", "servername", "fqdn"],
  serial: [
    "serialnumber",
    "serialno",
    "serialnr",
    "serialnum",
    "sn",
    "servicetag",
    "svctag",
    "systemserial",
    "systemserialnumber",
  ],
  uuid: ["systemuuid", "smbiosuuid", "productuuid", "biosuuid", "guid", "systemguid"],
  mac: ["macaddress", "macaddr", "mac1", "macaddress1", "bootmac", "bootmacaddress", "pxemac", "nicmac", "nic1mac"],
  // A tool's "IP address" may be stale, and would take that address from a running host. So this has no other name.
  addresses: [],
  role: ["noderole", "hostrole"],
  rack: ["rackid", "rackname", "rackno", "racknumber"],
  chassis: ["chassisid", "chassisname"],
  labels: ["label", "nodelabels"],
  taints: ["taint", "nodetaints"],
  bmc: ["bmcaddress", "bmcip", "bmcipaddress", "bmcurl", "redfish", "idracip", "idracaddress", "iloip", "iloaddress"],
  bmcCredentials: [],
  bmcFingerprint: [],
  hostLabels: [],
  hostAnnotations: [],
  keyFingerprint: ["fingerprint"],
  tpm: ["tpmid"],
  secretHash: [],
  rollcallState: [],
} as const;

export type Column = keyof typeof OTHER_NAMES;
export const COLUMNS = Object.keys(OTHER_NAMES) as Column[];

/** Less certain names, which count only where no heading has one of the above. */
const LAST_RESORTS: Partial<Record<Column, readonly string[]>> = {
  name: ["server", "devicename", "computername", "machinename", "systemname", "dnsname", "rechnername"],
  serial: ["deviceservicetag", "productserial", "serversn", "serverserial", "serverserialnumber", "seriennummer"],
  bmc: ["idrac", "ilo"],
  uuid: ["hardwareuuid", "serveruuid"],
  mac: ["pxemacaddress", "nic1macaddress", "macnic1", "lom1mac", "eth0mac", "primarymac", "hostmac", "macadresse"],
};

const USUAL = new Map<string, Column>(
  COLUMNS.flatMap((column) => [column.toLowerCase(), ...OTHER_NAMES[column]].map((name) => [name, column] as const)),
);
const UNUSUAL = new Map(
  COLUMNS.flatMap((column) => LAST_RESORTS[column]?.map((name) => [name, column] as const) ?? []),
);

const MAX_HEADING_LENGTH = 200;

export function bareWord(text: string): string {
  return text.toLowerCase().replace(/[^a-z0-9]/g, "");
}

/** A remark in brackets does not count, unless it names a part, whose name, serial and MAC are not the host's. */
function spellingOf(heading: string): string {
  if (heading.length > MAX_HEADING_LENGTH) return "";
  return bareWord(heading.replace(/\([^()]*\)/g, (remark) => (PART.test(remark) ? remark : "")));
}

export function columnOf(heading: string): Column | undefined {
  const spelling = spellingOf(heading);
  return USUAL.get(spelling) ?? UNUSUAL.get(spelling);
}

/** The headings that give each column. */
export function headingsByColumn(headings: readonly string[]): Map<Column, string[]> {
  const [usual, unusual] = [USUAL, UNUSUAL].map((names) => {
    const found = new Map<Column, string[]>();
    for (const heading of headings) {
      const column = names.get(spellingOf(heading));
      if (column !== undefined && !found.get(column)?.push(heading)) found.set(column, [heading]);
    }
    return found;
  });
  return new Map([...(unusual ?? []), ...(usual ?? [])]);
}
