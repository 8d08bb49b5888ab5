/** Each kind of fault. */
import { setTimeout as sleep } from "node:timers/promises";
import type { Dice } from "./dice.ts";
import { type Filter, isWatch, isWrite } from "./fault-proxy.ts";
import { CAN_FILL_DISKS, type Joiner } from "./joiner.ts";
import { restoreEtcd } from "./restore.ts";
import type { Stage } from "./stage.ts";

/** Resolves once the fault has struck, with what ends it if it lasts. */
type Strike = (stage: Stage, dice: Dice) => Promise<(() => unknown) | void>;

const DAY_MS = 24 * 60 * 60_000;
/** Longer than an agent waits for its TPM. */
const LONG_STALL_MS = 35_000;
const everything: Filter = () => true;
const traffic = (dice: Dice) => dice.pick([everything, isWatch, isWrite]);
const someHost = ({ fleet }: Stage, dice: Dice): Joiner | undefined => dice.pick([...fleet.joiners]);
const someTpm = ({ fleet }: Stage, dice: Dice) => dice.pick([...fleet.joiners].flatMap(({ tpm }) => tpm ?? []));

/** How often each comes in about a hundred, and what it does. */
export const FAULTS: Record<string, readonly [number, Strike]> = {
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
      const unelected = replicas.launch("--leader-elect=false");
      return () => sleep(3000).then(() => unelected.stop("SIGKILL"));
    },
  ],
  "restart the API server": [0.5, ({ lab }) => lab.cluster.restartApiServer()],
  "restore etcd": [0.5, (stage, dice) => restoreEtcd(stage, dice.between(500, 2000))],
  "compact etcd": [4, ({ lab }) => lab.cluster.compactEtcd()],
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
  "stall a TPM": [
    4,
    async (stage, dice) => {
      const tpm = someTpm(stage, dice);
      tpm?.pause();
      return () => tpm?.resume();
    },
  ],
  "stall a TPM for long": [
    0.5,
    async (stage, dice) => {
      const tpm = someTpm(stage, dice);
      tpm?.pause();
      setTimeout(() => tpm?.resume(), LONG_STALL_MS).unref();
    },
  ],
};
