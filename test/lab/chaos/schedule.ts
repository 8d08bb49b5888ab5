/** The order in which a seed deals the faults. */
import { setTimeout as sleep } from "node:timers/promises";
import type { Dice } from "./dice.ts";
import { FAULTS } from "./faults.ts";
import type { Stage } from "./stage.ts";
import { upgrade } from "./upgrade.ts";

const UPGRADE = "upgrade half way";
const BEFORE_UPGRADE = 6;

/** A few faults under the release, the upgrade, every kind once so that a short run has them all, and then rounds. */
function* deal(dice: Dice): Generator<string> {
  const round = Object.entries(FAULTS).flatMap(([name, [times]]) => Array<string>(2 * times).fill(name));
  const common = round.filter((name) => FAULTS[name]![0] > 1);
  yield* dice.shuffle(common).slice(0, BEFORE_UPGRADE);
  yield UPGRADE;
  yield* dice.shuffle([...new Set(round)]);
  for (;;) yield* dice.shuffle(round);
}

export interface Limits {
  readonly count: number;
  readonly forMs: number;
}

/** Resolves, with how often each kind struck, once the last fault has ended. */
export async function strikeAtRandom(stage: Stage, limits: Limits, dice: Dice): Promise<Record<string, number>> {
  const struck: Record<string, number> = {};
  const endings: Promise<unknown>[] = [];
  const endsAt = performance.now() + limits.forMs;
  let left = limits.count;
  for (const name of deal(dice)) {
    if (left-- === 0 || performance.now() > endsAt) break;
    await sleep(dice.between(0, 500));
    const end = await (name === UPGRADE ? upgrade : FAULTS[name]![1])(stage, dice);
    if (end) endings.push(sleep(dice.between(200, 2000)).then(end));
    struck[name] = (struck[name] ?? 0) + 1;
  }
  await Promise.all(endings);
  for (const { tpm } of stage.fleet.joiners) tpm?.resume();
  return struck;
}
