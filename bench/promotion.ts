/** Annotated Machines, as machine-node-linker serves them. */
import { inParallel } from "../src/runtime/parallel.ts";
import { linker } from "../test/lab/cluster/annotated.ts";
import { LINKER, MACHINES } from "../test/lab/cluster/paths.ts";
import {
  addressOf,
  controllerClient,
  type Figure,
  figure,
  inLab,
  median,
  millisecondsOf,
  profile,
  range,
  type Timing,
  timingFigure,
} from "./measure.ts";
import { startPeer } from "./stock-chain.ts";
import { watchFromNow, whenAll } from "./watcher.ts";

const ROUNDS = 3;
const LATENCY_SAMPLES = 300;
const FLOOR_WIDTH = 8;
/** Rollcall's one write also records which addresses are its own. */
const PROMOTED = {
  type: "AddressesPromoted",
  status: "True",
  reason: "Promoted",
  message: "InternalIP, Hostname, InternalDNS",
  lastTransitionTime: "2030-01-01T00:00:00Z",
};

const addressesOf = ({ metadata: { name, annotations } }) => [
  { type: "InternalIP", address: annotations[`${LINKER}/internal-ip`] },
  { type: "Hostname", address: name },
  { type: "InternalDNS", address: name },
];

export async function benchPromotion(peer: string | undefined, sizes = [1000, 5000]): Promise<Figure[]> {
  return inLab({ controller: false }, async (lab) => {
    const figures: Figure[] = [];
    const [client, kubeconfig] = [await controllerClient(lab), await lab.controllerKubeconfig()];
    async function promoteBarely(more: object): Promise<void> {
      const promote = (machine) =>
        client.patch(`${MACHINES}/${machine.metadata.name}/status`, {
          status: { addresses: addressesOf(machine), ...more },
        });
      await inParallel(await client.list(MACHINES), promote, FLOOR_WIDTH);
    }
    /** Each starts the work, and gives what ends it. */
    const contenders = {
      "floor, addresses only": () => promoteBarely({}),
      "floor, the same writes": () => promoteBarely({ conditions: [PROMOTED] }),
      Rollcall: async () => (await lab.startController({ kubeconfig, wait: false })).process,
      ...(peer && { peer: async () => startPeer(lab, peer) }),
    };

    let made = 0;
    for (const size of sizes) {
      const create = (n) => lab.createMachine(`m${n}`, linker({ "internal-ip": addressOf(n), hostname: `m${n}` }));
      await inParallel(range(size - made, made), create);
      made = size;
      const runs: Record<string, Timing[]> = {};
      for (const [name, start] of range(ROUNDS).flatMap(() => Object.entries(contenders))) {
        await inParallel(range(size), (n) => lab.admin.patch(`${MACHINES}/m${n}/status`, { status: null }));
        const { done } = await whenAll(lab.cluster, MACHINES, size, ({ status }) => status?.addresses);
        let running;
        (runs[name] ??= []).push(await profile(lab, async () => (running = (await Promise.all([start(), done]))[0])));
        await running?.stop();
      }
      const timed = (who: string) => timingFigure(`${size} annotated Machines from process start: ${who}`, runs[who]!);
      figures.push(...Object.keys(runs).map(timed));
      for (const other of Object.keys(runs).filter((name) => name !== "Rollcall")) {
        figures.push(figure(`  Rollcall's speed over: ${other}`, timed(other).value / timed("Rollcall").value, "x"));
      }
    }
    return figures;
  });
}

/** From the start of the annotation's write until a watch shows the status. The two kinds of sample take turns. */
export async function benchLatency(): Promise<Figure[]> {
  return inLab({}, async (lab) => {
    const client = await controllerClient(lab);
    await inParallel(range(2 * LATENCY_SAMPLES), (n) => lab.createMachine(`m${n}`));
    let promoted = () => {};
    const stop = await watchFromNow(lab.cluster, MACHINES, ({ status }) => status?.addresses && promoted());
    const times = { bare: [] as number[], ours: [] as number[] };
    for (const n of range(2 * LATENCY_SAMPLES)) {
      const [path, isBare] = [`${MACHINES}/m${n}`, n % 2 === 0];
      const seen = new Promise<void>((resolve) => (promoted = resolve));
      const annotations = linker({ "internal-ip": addressOf(n), hostname: `m${n}` });
      // The controller ignores these keys, and the API server stores as much.
      const inert = Object.fromEntries(Object.entries(annotations).map(([key, value]) => [`x${key.slice(1)}`, value]));
      const ms = await millisecondsOf(async () => {
        await lab.admin.patch(path, { metadata: { annotations: isBare ? inert : annotations } });
        const status = { addresses: addressesOf({ metadata: { name: `m${n}`, annotations } }) };
        await Promise.all([seen, isBare && client.patch(`${path}/status`, { status })]);
      });
      times[isBare ? "bare" : "ours"].push(ms);
      await new Promise((resolve) => setTimeout(resolve, 5));
    }
    stop();
    return [
      figure("Annotation to status, median: a bare pair of writes", median(times.bare), "ms"),
      figure("Annotation to status, median: Rollcall", median(times.ours), "ms"),
      figure("  Rollcall's time over the bare pair's", median(times.ours) / median(times.bare), "x"),
    ];
  });
}
