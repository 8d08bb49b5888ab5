/** `inventory discover` over many slow BMCs, through the built CLI. It needs no cluster. */
import assert from "node:assert/strict";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { LabBmc, PASSWORD, USERNAME } from "../test/lab/bmc/bmc.ts";
import { type Vendor, VENDORS } from "../test/lab/bmc/vendors.ts";
import { bundle } from "../test/lab/cluster/rollcall.ts";
import { runProcess } from "../test/lab/support/processes.ts";
import { type Figure, figure, millisecondsOf, range } from "./measure.ts";

const BMCS = 200;
const DEAD = 10;
const DELAY_MS = 1000;
/** Three requests to each BMC, with 16 BMCs at once. */
const FLOOR_MS = Math.ceil(BMCS / 16) * 3 * DELAY_MS;

export async function benchBmc(): Promise<Figure[]> {
  const vendors = Object.keys(VENDORS) as Vendor[];
  const bmcs = await Promise.all(
    range(BMCS).map((n) => LabBmc.start({ vendor: vendors[n % vendors.length], serial: `LAB${n}`, hostName: `w${n}` })),
  );
  for (const bmc of bmcs) bmc.delayMs = DELAY_MS;
  // These take a connection and never say a word.
  const dead = range(DEAD).map(() =>
    createServer((socket) => socket.on("error", () => {}).resume()).listen(0, "127.0.0.1"),
  );
  await Promise.all(dead.map((server) => once(server, "listening")));

  async function discover(addresses: readonly string[]): Promise<void> {
    const flags = [`--username=${USERNAME}`, "--password-stdin", "--yes"];
    const argv = [process.execPath, bundle("rollcall"), "inventory", "discover", ...addresses, ...flags];
    const { stdout, stderr } = await runProcess(argv, { input: PASSWORD });
    assert.equal(stdout.match(/^w\d+,LAB\d+,/gm)?.length, BMCS, stderr);
  }
  const live = bmcs.map(({ address }) => address);
  const silent = dead.map((server) => `127.0.0.1:${(server.address() as AddressInfo).port}`);
  const alone = await millisecondsOf(() => discover(live));
  const behindDead = await millisecondsOf(() => discover([...silent, ...live]));
  for (const bmc of bmcs) bmc.stop();
  for (const server of dead) server.close();
  return [
    figure(`rollcall inventory discover, ${BMCS} BMCs that take 1 s for each answer`, alone / 1000, "s"),
    figure("  against the time that their answers take, 16 BMCs at once", alone / FLOOR_MS, "x"),
    figure(`  with ${DEAD} dead BMCs first in the list, against without`, behindDead / alone, "x"),
  ];
}
