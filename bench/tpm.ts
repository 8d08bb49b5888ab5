/** What the proof of a TPM adds to a join, with swtpm. */
import { LabTpm, TPM_PROGRAMS, TpmVendor } from "../test/lab/hosts/tpm.ts";
import { missing } from "../test/lab/support/requirements.ts";
import { joinMs } from "./agent.ts";
import { type Figure, figure, inLab, median, range } from "./measure.ts";

const SAMPLES = 21;
const WARM_UP = 5;

export async function benchTpm(): Promise<Figure[]> {
  const absent = missing(...TPM_PROGRAMS);
  if (absent.length > 0) return [figure(`Not run, for want of ${absent.join(", ")}`, NaN, "")];
  return inLab({}, async (lab) => {
    const vendor = await TpmVendor.create(lab.cluster.dir);
    let hosts = 0;
    async function timeJoin(tpm?: LabTpm): Promise<number> {
      const hostname = `h${hosts++}`;
      const host = await lab.listedHost({ hostname });
      await tpm?.plugInto(host.root);
      const ms = await joinMs(host).finally(() => tpm?.stop());
      const pinned = (await lab.hostObject(hostname)).status.tpm;
      if ((pinned === undefined) !== (tpm === undefined)) throw new Error(`${hostname} has the TPM ${pinned} pinned`);
      return ms;
    }

    // The three kinds take turns, so that a drift of the machine's speed falls on all alike.
    const rounds: [number, number, number][] = [];
    for (const _ of range(WARM_UP + SAMPLES)) {
      rounds.push([
        await timeJoin(),
        await timeJoin(await LabTpm.start(lab.cluster.dir, { vendor })),
        await timeJoin(await LabTpm.start(lab.cluster.dir)),
      ]);
    }
    const medianOf = (kind: 0 | 1 | 2) => median(rounds.slice(WARM_UP).map((round) => round[kind]));
    return [
      figure("agent once, start to certificate, with no TPM", medianOf(0), "ms"),
      figure("  more with swtpm, whose endorsement key and certificate are stored", medianOf(1) - medianOf(0), "ms"),
      figure("  more with swtpm, which must derive its endorsement key", medianOf(2) - medianOf(0), "ms"),
    ];
  });
}
