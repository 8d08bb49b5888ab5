import { expect, onTestFinished, test } from "vitest";
import { Dice } from "../lab/chaos/dice.ts";
import { keepLiving } from "../lab/chaos/lives.ts";
import { strikeAtRandom } from "../lab/chaos/schedule.ts";
import { setStage } from "../lab/chaos/stage.ts";
import { startCluster } from "../lab/cluster/cluster.ts";
import { Rollcall } from "../lab/cluster/rollcall.ts";
import { TPM_PROGRAMS } from "../lab/hosts/tpm.ts";
import { lacksRelease } from "../lab/release/build.ts";
import { lacks } from "../lab/support/requirements.ts";

const SEED = process.env.FAULT_SEED ?? "1";
const FAULTS = Number(process.env.FAULT_COUNT ?? 40);
const MINUTES = Number(process.env.FAULT_MINUTES ?? Infinity);
const RECOVERY_MS = 180_000;

// Without root the disks are not filled, and this says so.
lacks("root");

test.skipIf(lacks(...TPM_PROGRAMS) || lacksRelease())(
  `a fleet lives through ${FAULTS} faults of seed ${SEED}`,
  { timeout: 3 * RECOVERY_MS + FAULTS * 2000 },
  async () => {
    const lab = new Rollcall(await startCluster({ storesJson: true }));
    onTestFinished(() => lab.stop());
    const stage = await setStage(lab);
    const { operator, invariants, replicas, proxies, fleet } = stage;

    const living = keepLiving(stage);
    const struck = await strikeAtRandom(stage, { count: FAULTS, forMs: MINUTES * 60_000 }, new Dice(SEED));
    operator.finishWithin(RECOVERY_MS);
    const lives = await living;
    await invariants.checkHistory();
    const { violations, checked } = invariants.findings;
    const faults = Object.values(struck).reduce((sum, times) => sum + times);
    const injected = proxies[0].injected + proxies[1].injected;
    console.log({ seed: SEED, faults, struck, injected, listed: fleet.listed, joins: fleet.joins, lives, checked });

    expect(violations).toEqual([]);
    for (const [check, count] of Object.entries(checked)) expect(count, check).toBeGreaterThan(0);
    expect(checked["approved certificates"]).toBeGreaterThanOrEqual(2 * fleet.listed);
    expect([...replicas.running].filter(({ running }) => !running)).toEqual([]);
  },
);
