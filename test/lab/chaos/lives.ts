/** What becomes of each host in the fault test. Each life begins with a join. */
import assert from "node:assert/strict";
import { LabTpm } from "../hosts/tpm.ts";
import { fence } from "./fence.ts";
import type { Joiner } from "./joiner.ts";
import type { Stage } from "./stage.ts";
import { untilUpgraded } from "./upgrade.ts";

type Life = (stage: Stage, name: string) => Promise<void>;

async function stay({ fleet }: Stage, name: string): Promise<void> {
  fleet.takenAddresses = (await fleet.joinNew(name)).host.addresses;
}

async function blockAndUndo(stage: Stage, name: string): Promise<void> {
  const { fleet, operator } = stage;
  const joiner = await fleet.joinNew(name);
  const release = await cutOff(stage, joiner, "block");
  await untilRefused(stage, joiner);
  release();
  await operator.run("block", name, "--undo");
  await fleet.bringUp(joiner);
}

/** The name is then listed anew with the same serial, so that only the retired key keeps the host out. */
async function remove(stage: Stage, name: string): Promise<void> {
  const joiner = await stage.fleet.joinNew(name);
  await cutOff(stage, joiner, "remove", "--force");
  await stage.fleet.list(name, joiner.host.serial);
  await untilRefused(stage, joiner);
}

/** The old host stays on, and asks before its successor does. */
function replace(hardware: "new" | "same"): Life {
  return async (stage, name) => {
    const { fleet } = stage;
    const old = await fleet.joinNew(name);
    const serial = hardware === "new" ? `NEW${old.host.serial}` : old.host.serial;
    await cutOff(stage, old, "replace", "--force", `--serial=${serial}`);
    await untilRefused(stage, old);
    await fleet.bringUp(await fleet.boot({ hostname: name, serial, addresses: old.host.addresses }));
  };
}

/** The host is reimaged, and comes back by its TPM with no command. */
async function rejoin(stage: Stage, name: string): Promise<void> {
  const { lab, fleet, operator, invariants } = stage;
  const old = await fleet.joinNew(name, await LabTpm.start(lab.cluster.dir));
  await untilUpgraded(stage);
  const status = () => invariants.store.get("hosts", name).status;
  await operator.until("its TPM is pinned", async () => {
    // An agent that has given up on its TPM may not try it again before its next check-in.
    if (/without the TPM[^]*^Registered/m.test(old.log)) await old.restartAgent();
    assert.ok(status().tpm);
  });
  const [certificate, { serial, uuid, addresses }] = [await old.certificate(), old.host];
  await fleet.powerOff(old);
  await operator.until("its Node is unreachable", () => lab.markUnreachable(name));
  const reimaged = await fleet.boot({ hostname: name, serial, uuid, addresses }, old.tpm);
  // After a long stall it asks without its TPM, and so looks like a rival. Only an operator can settle that.
  await operator.until("it is back or contested", () => status().contestedBy ?? reimaged.certificate());
  if (status().contestedBy) await operator.run("replace", name, "--force", "--yes");
  await fleet.bringUp(reimaged);
  await operator.until("the old certificate is refused", () => invariants.cutOff.follow(name, certificate));
}

/** Resolves once the host can write nothing and its Node is gone, with a function that ends the checks of that. */
async function cutOff(stage: Stage, joiner: Joiner, verb: string, ...flags: string[]): Promise<() => void> {
  const { fleet, operator, invariants } = stage;
  const [name, certificate] = [fleet.nameOf(joiner), await joiner.certificate()];
  await untilUpgraded(stage);
  await operator.run(verb, name, ...flags, "--yes");
  const release = await operator.until("it is cut off", () => invariants.cutOff.follow(name, certificate));
  await operator.until("its Node is gone", () => assert.ok(!invariants.store.get("minions", name)));
  return release;
}

async function untilRefused({ operator, invariants }: Stage, joiner: Joiner): Promise<void> {
  await joiner.restartAgent();
  await operator.until("its key is refused", () => assert.ok(/^Refused \(Blocked\)/m.test(joiner.log)));
  invariants.findings.count("refusals of blocked or retired keys");
}

const LIVES: readonly Life[] = [fence, rejoin, replace("new"), blockAndUndo, remove, stay, replace("same")];

/** Keeps one life going for each kind, all at once, until the operator is told to finish. Gives how many ended well. */
export async function keepLiving(stage: Stage): Promise<number> {
  const { fleet, operator, invariants } = stage;
  let [begun, lived] = [0, 0];
  async function repeat(life: Life): Promise<void> {
    while (!operator.isFinishing) {
      const name = `w${++begun}`;
      const own = () => fleet.joiners.filter((joiner) => fleet.nameOf(joiner).split("-")[0] === name);
      try {
        await life(stage, name);
        lived++;
      } catch (error) {
        const status = JSON.stringify(invariants.store.get("hosts", name)?.status);
        invariants.findings.fail(
          [`${name}: ${String(error)}`, status, ...own().map(({ log }) => log.slice(-1500))].join("\n"),
        );
      }
      for (const joiner of own()) await fleet.powerOff(joiner);
    }
  }
  await Promise.all(LIVES.map(repeat));
  return lived;
}
