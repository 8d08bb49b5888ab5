/** A fleet in the middle of a bring-up, with one of everything that the page can show. */
import { addHosts } from "../../../bench/settled.ts";
import { inParallel } from "../../../src/runtime/parallel.ts";
import { HOSTS } from "../cluster/paths.ts";
import { hostPool, POOLS } from "../cluster/pools.ts";
import { type Rollcall, startRollcall } from "../cluster/rollcall.ts";

const RACK = "rollcall.internal/rack";
const numbers = (from: number, to: number) => Array.from({ length: to - from }, (_, index) => from + index);

export async function startShowcase(): Promise<Rollcall> {
  const lab = await startRollcall({ render: ["--host-pools"], controller: false });
  await addHosts(lab, numbers(0, 104));
  await lab.startController({ flags: ["--host-pools"] });
  const rackOf = (n: number) => ({ labels: { [RACK]: `r${Math.floor(n / 21) + 1}` } });
  await inParallel(numbers(0, 104), (n) => lab.admin.patch(`${HOSTS}/h${n}`, { metadata: rackOf(n) }));
  await inParallel(numbers(104, 168), (n) =>
    lab.list(`h${n}`, { match: { serial: `SN${n}` }, role: "Worker" }, rackOf(n)),
  );
  const roles = [{ name: "ingress", selector: {}, spreadTopology: "PerRack", count: { active: 3, standby: 1 } }];
  await lab.admin.create(POOLS, hostPool("edge", { roles }));

  const host = (n: number, serial = `SN${n}`) => lab.host({ hostname: `h${n}`, serial });
  await inParallel([104, 105, 106, 107, 108, 110, 111], async (n) => (await host(n)).join(), 2);
  await inParallel([109, 112, 113, 115, 116, 119, 127], async (n) => (await host(n)).register(), 2);
  const strangers = [host(107), host(130, "CZ2041WXYZ"), lab.host({ hostname: "x99" }), lab.host({ hostname: "x99" })];
  for (const stranger of strangers) await (await stranger).register();
  await Promise.all(["h47", "h75"].map((name) => lab.markUnreachable(name)));
  await lab.cli("replace", "h75", "--yes");
  await lab.cli("block", "h12", "--yes");
  return lab;
}
