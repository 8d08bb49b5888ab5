/** Each kind of fault, and the order in which a seed deals them. */
import { setTimeout as sleep } from "node:timers/promises";
import type { Cluster } from "../cluster/cluster.ts";
import type { Dice } from "./dice.ts";
import { type FaultProxy, type Filter, isWatch, isWrite } from "./fault-proxy.ts";
import type { Fleet } from "./fleet.ts";
import { CAN_FILL_DISKS, type Joiner } from "./joiner.ts";
import type { Replicas } from "./replicas.ts";

export interface Stage {
  readonly cluster: Cluster;
  /** The controllers' and the agents'. */
  readonly proxies: readonly FaultProxy[];
  readonly replicas: Replicas;
  readonly fleet: Fleet;
}

/** Resolves once the fault has struck, with what ends it if it lasts. */
type Strike = (stage: Stage, dice: Dice) => Promise<(() => unknown) | void>;

const DAY_MS = 24 * 60 * 60_000;
const everything: Filter = () => true;
const traffic = (dice: Dice) => dice.pick([everything, isWatch, isWrite]);
const someHost = ({ fleet }: Stage, dice: Dice): Joiner | undefined => dice.pick([...fleet.joiners]);

/** How often each comes in a round, and what it does. */
const FAULTS: Record<string, readonly [number, Strike]> = {
  "kill an agent": [14, async (stage, dice) => someHost(stage, dice)?.restartAgent()],
  "kill the leader": [
    4,
    async ({ replicas }) => {
      await replicas.replace(replicas.leader, "SIGKILL");
      await replicas.freeLease();
    },
  ],
  "stop the leader": [2, ({ replicas }) => replicas.replace(replicas.leader, "SIGTERM")],
  "freeze the leader and free its lease": [
    3,
    async ({ replicas }) => {
      const { leader } = replicas;
      leader.signal("SIGSTOP");
      await replicas.freeLease();
      return () => leader.signal("SIGCONT");
    },
  ],
  "run a second leader": [
    3,
    async ({ replicas }) => {
      const unelected = await replicas.launch("--leader-elect=false");
      return () => sleep(3000).then(() => unelected.stop("SIGKILL"));
    },
  ],
  "restart the API server": [1, ({ cluster }) => cluster.restartApiServer()],
  "compact etcd": [4, ({ cluster }) => cluster.compactEtcd()],
  "cut connections": [12, async ({ proxies }, dice) => dice.pick(proxies).cut(traffic(dice))],
  "drop connections silently": [
    6,
    async ({ proxies }, dice) => {
      const proxy = dice.pick(proxies);
      proxy.silence(traffic(dice));
      // A dropped watch of the controller's is left for it to notice.
      return () => {
        proxy.restore({ cutSilenced: false });
        proxy.cut((exchange) => proxy !== proxies[0] || !isWatch(exchange));
      };
    },
  ],
  "lose the answer to a write": [
    14,
    async ({ proxies }, dice) => dice.pick(proxies).inject("lose the answer", isWrite, dice.between(1, 3)),
  ],
  "answer 429": [
    9,
    async ({ proxies }, dice) =>
      dice.pick(proxies).inject({ status: 429, retryAfterSeconds: 1 }, traffic(dice), dice.between(1, 3)),
  ],
  "answer 500": [
    12,
    async ({ proxies }, dice) => dice.pick(proxies).inject({ status: 500 }, traffic(dice), dice.between(1, 4)),
  ],
  "answer 410": [
    4,
    async ({ proxies }, dice) => {
      const proxy = dice.pick(proxies);
      const withdraw = proxy.inject({ status: 410, inStream: dice.pick([true, false]) }, isWatch, dice.between(1, 4));
      proxy.cut(isWatch);
      return withdraw;
    },
  ],
  "fill a host's disk": [
    CAN_FILL_DISKS ? 6 : 0,
    async (stage, dice) => {
      const host = someHost(stage, dice);
      host?.fillDisks();
      return () => host?.freeDisks();
    },
  ],
  "move a host's clock": [
    6,
    async (stage, dice) => someHost(stage, dice)?.moveClock(dice.between(-400 * DAY_MS, 400 * DAY_MS)),
  ],
};

/** Every kind once, so that a short run has them all, and then shuffled rounds. */
function deal(count: number, dice: Dice): string[] {
  const round = Object.entries(FAULTS).flatMap(([name, [times]]) => Array<string>(times).fill(name));
  const names = dice.shuffle([...new Set(round)]);
  while (names.length < count) names.push(...dice.shuffle(round));
  return names.slice(0, count);
}

/** Resolves, with how often each kind struck, once the last fault has ended. */
export async function strikeAtRandom(stage: Stage, count: number, dice: Dice): Promise<Record<string, number>> {
  const struck: Record<string, number> = {};
  const endings: Promise<unknown>[] = [];
  for (const name of deal(count, dice)) {
    await sleep(dice.between(0, 500));
    const end = await FAULTS[name]![1](stage, dice);
    if (end) endings.push(sleep(dice.between(200, 2000)).then(end));
    struck[name] = (struck[name] ?? 0) + 1;
  }
  await Promise.all(endings);
  return struck;
}
