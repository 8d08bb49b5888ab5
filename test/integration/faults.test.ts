import { expect, onTestFinished, test } from "vitest";
import { Dice } from "../lab/chaos/dice.ts";
import { FaultProxy } from "../lab/chaos/fault-proxy.ts";
import { strikeAtRandom } from "../lab/chaos/faults.ts";
import { Fleet } from "../lab/chaos/fleet.ts";
import { Invariants } from "../lab/chaos/invariants.ts";
import { Replicas } from "../lab/chaos/replicas.ts";
import { startRollcall } from "../lab/cluster/rollcall.ts";
import { lacks } from "../lab/support/requirements.ts";

const SEED = process.env.FAULT_SEED ?? "1";
const FAULTS = Number(process.env.FAULT_COUNT ?? 40);
const HOSTS_AT_ONCE = 6;
const RECOVERY_MS = 120_000;

// Without root the disks are not filled, and this says so.
lacks("root");

test(
  `a fleet joins through ${FAULTS} faults of seed ${SEED}`,
  { timeout: 2 * RECOVERY_MS + FAULTS * 2000 },
  async () => {
    const lab = await startRollcall({ controller: false });
    const { cluster } = lab;
    const [forControllers, forAgents] = [await FaultProxy.start(cluster), await FaultProxy.start(cluster)];
    const proxies = [forControllers, forAgents];
    const invariants = new Invariants(cluster);
    const fleet = new Fleet(lab, forAgents, invariants, await cluster.bootstrapCredential());
    onTestFinished(async () => {
      fleet.finishWithin(0);
      for (const joiner of fleet.joiners) await joiner.powerOff();
      for (const proxy of proxies) proxy.stop();
      await lab.stop();
    });
    await invariants.start();
    const replicas = await Replicas.start(lab, forControllers);

    const joining = Array.from({ length: HOSTS_AT_ONCE }, () => fleet.keepJoining());
    const struck = await strikeAtRandom({ cluster, proxies, replicas, fleet }, FAULTS, new Dice(SEED));
    const joinedUnderFaults = fleet.joined.length;
    fleet.finishWithin(RECOVERY_MS);
    await Promise.all(joining);
    await invariants.stop();
    const injected = forControllers.injected + forAgents.injected;
    console.log({ seed: SEED, struck, injected, listed: fleet.listed, joinedUnderFaults, checked: invariants.checked });

    expect(invariants.violations).toEqual([]);
    expect(fleet.joined).toHaveLength(fleet.listed);
    expect(invariants.checked.certificates).toBeGreaterThanOrEqual(2 * fleet.listed);
    expect([...replicas.running].filter(({ running }) => !running)).toEqual([]);
  },
);
