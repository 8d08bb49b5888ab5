/** The life of a pool of two, whose active member hangs while its BMC's address leads to other hardware. */
import assert from "node:assert/strict";
import { LabBmc } from "../bmc/bmc.ts";
import { HOSTS } from "../cluster/paths.ts";
import { hostPool, POOLS } from "../cluster/pools.ts";
import { condition } from "../cluster/rollcall.ts";
import type { Joiner } from "./joiner.ts";
import type { Stage } from "./stage.ts";
import { untilUpgraded } from "./upgrade.ts";

export async function fence(stage: Stage, name: string): Promise<void> {
  const { lab, fleet, operator, invariants } = stage;
  const names = [`${name}-a`, `${name}-b`];
  const joiners = await Promise.all(names.map((each) => fleet.joinNew(each)));
  await untilUpgraded(stage);
  const bmcs = await Promise.all(joiners.map((joiner) => giveBmc(stage, joiner)));

  const selector = { matchExpressions: [{ key: "id", operator: "In", values: names }] };
  const roles = [{ name: "web", selector, count: { active: 1, standby: 1 } }];
  const object = hostPool(name, { roles, failover: { after: "0s" }, fencing: "PowerOff" });
  const pool = () => invariants.store.get("hostpools", name);
  const active = () => pool().status.members.find(({ state }) => state === "Active").host;
  const untilPool = (goal: string, isSo: () => unknown) =>
    operator.until(goal, () => assert.ok(isSo(), JSON.stringify(pool()?.status)));
  await operator.until("the pool exists", () => pool() ?? lab.admin.create(POOLS, object));
  await untilPool(
    "it is fenceable",
    () => pool().status.members.length === 2 && condition(pool(), "Fenceable").status === "True",
  );

  const index = names.indexOf(active());
  const [hung, crossed] = [joiners[index]!, bmcs[index]!];
  crossed.system.fields.SerialNumber = "STRANGER1";
  await operator.until("its active member hangs", () => lab.markUnreachable(names[index]!));
  await untilPool("the fence fails", () => pool().status.bmcChecks.some(({ fault }) => fault === "WrongHardware"));
  bmcs.push(await giveBmc(stage, hung));
  await untilPool("the standby takes over", () => active() !== names[index]);
  invariants.checkFailover(names[index]!, bmcs[2]!);

  await operator.until("the pool is gone", () => pool() && lab.admin.delete(`${POOLS}/${name}`));
  // Nothing is fenced while half of the cluster's Nodes are NotReady.
  await operator.until("the host is back", () => hung.host.kubelet.setReady(true));
  for (const bmc of bmcs) bmc.stop();
}

async function giveBmc({ lab, fleet, operator, invariants }: Stage, joiner: Joiner): Promise<LabBmc> {
  const name = fleet.nameOf(joiner);
  const bmc = await LabBmc.start({ serial: joiner.host.serial!, uuid: joiner.host.uuid });
  lab.onStop(() => bmc.stop());
  bmc.system.onPower = () => invariants.checkPowerOff(name, bmc);
  await operator.until("it has a BMC", () => lab.admin.patch(`${HOSTS}/${name}`, { spec: { bmc: bmc.spec } }));
  return bmc;
}
