/** A long inventory, through the built CLI. It needs no cluster. */
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { stringify as toCsv } from "csv-stringify/sync";
import { stringify as toYaml } from "yaml";
import { inParallel } from "../src/runtime/parallel.ts";
import { bundle } from "../test/lab/cluster/rollcall.ts";
import { mustRun } from "../test/lab/support/processes.ts";
import { type Figure, figure, median, millisecondsOf, range } from "./measure.ts";

const ROWS = 10_000;

export async function benchInventory(): Promise<Figure[]> {
  const hosts = range(ROWS).map((n) => ({
    name: `h${n}`,
    serial: `SN${n}`,
    uuid: crypto.randomUUID(),
    mac: `3cecef${n.toString(16).padStart(6, "0")}`,
    role: "Worker",
    rack: `r${n >> 5}`,
    labels: "example.com/disk=ssd",
    taints: "example.com/gpu:NoSchedule",
  }));
  const dir = await mkdtemp(join(tmpdir(), "rollcall-bench-"));
  const figures: Figure[] = [];
  for (const [format, text] of Object.entries({ csv: toCsv(hosts, { header: true }), yaml: toYaml({ hosts }) })) {
    const file = join(dir, `hosts.${format}`);
    await writeFile(file, text);
    const check = () => mustRun([process.execPath, bundle("rollcall"), "inventory", "check", file]);
    const times = await inParallel(range(3), () => millisecondsOf(check), 1);
    figures.push(figure(`rollcall inventory check, ${ROWS} rows of ${format}`, median(times) / 1000, "s"));
  }
  await rm(dir, { recursive: true });
  return figures;
}
