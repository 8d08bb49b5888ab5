/** The longest inventory in each format, through the built CLI. It needs no cluster. */
import assert from "node:assert/strict";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type BookType, utils, write } from "@e965/xlsx";
import { stringify as toCsv } from "csv-stringify/sync";
import { MAX_INVENTORY_HOSTS } from "../src/inventory/files/listing.ts";
import { inParallel } from "../src/runtime/parallel.ts";
import { yamlText } from "../src/text/yaml.ts";
import { rollcallCommand } from "../test/lab/cluster/rollcall.ts";
import { mustRun } from "../test/lab/support/processes.ts";
import { type Figure, figure, median, millisecondsOf, range } from "./measure.ts";

const HOSTS = () =>
  range(MAX_INVENTORY_HOSTS).map((n) => ({
    name: `h${n}`,
    serial: `CZ${n}`,
    uuid: crypto.randomUUID(),
    mac: `3cecef${n.toString(16).padStart(6, "0")}`,
    role: "Worker",
    rack: `r${n >> 5}`,
    labels: "example.com/disk=ssd",
    taints: "example.com/gpu:NoSchedule",
  }));
type Hosts = ReturnType<typeof HOSTS>;

const workbook = (bookType: BookType) => (hosts: Hosts) =>
  write(utils.book_new(utils.json_to_sheet(hosts, { dense: true }), "Servers"), {
    type: "buffer",
    bookType,
    bookSST: true,
    compression: true,
  });

const iniLine = ({ name, ...rest }: Hosts[number]) =>
  [name, ...Object.entries(rest).map((pair) => pair.join("="))].join(" ");

const FILES: Record<string, (hosts: Hosts) => string | Buffer> = {
  "hosts.csv": (hosts) => toCsv(hosts, { header: true }),
  "hosts.xlsx": workbook("xlsx"),
  "hosts.ods": workbook("ods"),
  "hosts.yaml": (hosts) => yamlText({ hosts }),
  "ansible.yaml": (hosts) =>
    yamlText({ all: { hosts: Object.fromEntries(hosts.map(({ name, ...rest }) => [name, rest])) } }),
  "ansible.ini": (hosts) => ["[workers]", ...hosts.map(iniLine)].join("\n"),
  "netbox.json": (hosts) => {
    const nested = (name: string) => ({ id: 1, url: "https://netbox.example.test/api/dcim/x/1/", display: name, name });
    const results = hosts.map(({ name, serial, rack }) => ({
      name,
      serial,
      rack: nested(rack),
      role: nested("Server"),
      site: nested("Site A"),
      device_type: nested("R650"),
    }));
    return JSON.stringify({ results });
  },
  "baremetalhosts.yaml": (hosts) => {
    const items = hosts.map(({ name, serial, mac }) => ({
      apiVersion: "metal3.io/v1alpha1",
      kind: "BareMetalHost",
      metadata: { name },
      spec: { bootMACAddress: mac },
      status: { hardware: { systemVendor: { serialNumber: serial } } },
    }));
    return yamlText({ apiVersion: "v1", kind: "List", items });
  },
};

export async function benchInventory(): Promise<Figure[]> {
  const hosts = HOSTS();
  const dir = await mkdtemp(join(tmpdir(), "rollcall-bench-"));
  const figures: Figure[] = [];
  for (const [name, contentOf] of Object.entries(FILES)) {
    const file = join(dir, name);
    await writeFile(file, contentOf(hosts));
    const check = async () =>
      assert.equal(await mustRun(rollcallCommand("inventory", "check", file)), `${hosts.length} hosts, no errors\n`);
    const times = await inParallel(range(3), () => millisecondsOf(check), 1);
    figures.push(figure(`rollcall inventory check, ${hosts.length} rows of ${name}`, median(times) / 1000, "s"));
  }
  await rm(dir, { recursive: true });
  return figures;
}
