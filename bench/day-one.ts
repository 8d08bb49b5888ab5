/** What a long inventory adds to an install. */
import assert from "node:assert/strict";
import { mkdtemp } from "node:fs/promises";
import { join } from "node:path";
import { startCluster } from "../test/lab/cluster/cluster.ts";
import { createObjects, readManifests } from "../test/lab/cluster/manifests.ts";
import { CONFIG, HOSTS } from "../test/lab/cluster/paths.ts";
import { Rollcall } from "../test/lab/cluster/rollcall.ts";
import { writeFiles } from "../test/lab/hosts/host-files.ts";
import { eventually } from "../test/lab/support/eventually.ts";
import { mustRun } from "../test/lab/support/processes.ts";
import { type Figure, figure, millisecondsOf, range } from "./measure.ts";

const ROWS = 3000;

export async function benchDayOne(): Promise<Figure[]> {
  const lab = new Rollcall(await startCluster());
  async function render(files: Record<string, string>) {
    const dir = await mkdtemp(join(lab.cluster.dir, "site-"));
    const rows = range(ROWS).map((n) => `h${n},SN${n},${crypto.randomUUID()},Worker,r${n >> 5}\n`);
    await writeFiles(dir, { ...files, "hosts.csv": `name,serial,uuid,role,rack\n${rows.join("")}` });
    await mustRun(lab.cliCommand("render", `--dir=${dir}`, `--inventory=${dir}/hosts.csv`));
    return readManifests(join(dir, "openshift"));
  }
  try {
    const [plain, packed] = [await render({}), await render({ "install-config.yaml": "platform: {none: {}}\n" })];
    await createObjects(lab.admin, packed);
    const unpacking = await millisecondsOf(async () => {
      await lab.startController();
      const isDone = async () => assert.equal((await lab.admin.get(CONFIG)).metadata.annotations, undefined);
      await eventually(isDone, { timeoutMs: 300_000 });
    });
    assert.equal((await lab.admin.list(HOSTS)).length, ROWS);
    return [
      figure(`objects for the installer to create, ${ROWS} hosts, one file each`, plain.length, "objects"),
      figure(`objects for the installer to create, ${ROWS} hosts, packed`, packed.length, "objects"),
      figure(`from the controller's start until it has created all ${ROWS} Hosts`, unpacking / 1000, "s"),
    ];
  } finally {
    await lab.stop();
  }
}
