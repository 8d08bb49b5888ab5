// `npm run bench [-- NAME...]`: every figure in docs/performance.md, each beside its floor in the same run.
import { cpus, totalmem } from "node:os";
import { parseArgs } from "node:util";
import { benchAgent, benchResident, benchSizes } from "./agent.ts";
import { benchBmc } from "./bmc.ts";
import { benchDayOne } from "./day-one.ts";
import { benchFleet } from "./fleet.ts";
import { benchFlood } from "./flood.ts";
import { benchHandover } from "./handover.ts";
import { benchInventory } from "./inventory.ts";
import type { Figure } from "./measure.ts";
import { benchPools } from "./pools.ts";
import { benchLatency, benchPromotion } from "./promotion.ts";
import { benchSettled } from "./settled.ts";
import { benchTpm } from "./tpm.ts";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    /** A shell command that starts another promoter. It is given an administrator's KUBECONFIG. */
    peer: { type: "string" },
    /** The same for another approver of CSRs, which joins a fleet together with `peer`. */
    approver: { type: "string" },
    /** In place of the usual fleet sizes, with commas between. */
    sizes: { type: "string" },
    "churn-minutes": { type: "string", default: "10" },
  },
});
const sizes = values.sizes?.split(",").map(Number);

const BENCHMARKS: Record<string, () => Figure[] | Promise<Figure[]>> = {
  sizes: benchSizes,
  agent: benchAgent,
  tpm: benchTpm,
  resident: benchResident,
  promotion: () => benchPromotion(values.peer, sizes),
  latency: benchLatency,
  fleet: () => benchFleet(values.peer && values.approver ? [values.peer, values.approver] : [], sizes),
  settled: () => benchSettled(Number(values["churn-minutes"])),
  flood: benchFlood,
  handover: benchHandover,
  pools: benchPools,
  inventory: benchInventory,
  bmc: benchBmc,
  "day-one": benchDayOne,
};

const unknown = positionals.filter((name) => !Object.hasOwn(BENCHMARKS, name));
if (unknown.length > 0) {
  console.error(`no benchmark is named ${unknown.join(", ")}: choose from ${Object.keys(BENCHMARKS).join(", ")}`);
  process.exit(2);
}

console.log(
  `${cpus().length} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`,
);
for (const name of positionals.length > 0 ? positionals : Object.keys(BENCHMARKS)) {
  console.log(`\n${name}`);
  const figures = await BENCHMARKS[name]!();
  for (const { name: label, value, unit, note } of figures) {
    console.log(`  ${label.padEnd(86)} ${Number(value.toPrecision(3))} ${unit}`);
    if (note !== undefined) console.log(`      ${note}`);
  }
}
