/** `rejoin: SameTPM`: the controller records what `rollcall replace` would, and the rest goes as after that command. */
import { randomUUID } from "node:crypto";
import type { Applicant } from "../../api/enrolment.ts";
import { HOSTS } from "../../api/host.ts";
import { timestamp } from "../../api/objects.ts";
import { type Refusal, refuse } from "../../api/reasons.ts";
import { type Deed, recordHistory } from "../../history/record.ts";
import { planReplacement } from "../../host/transitions/replace.ts";
import type { WorkQueue } from "../../kube/work-queue.ts";
import { writeDecision } from "../../operations/writes.ts";
import { Throttle } from "../../runtime/throttle.ts";
import type { Context } from "../shared/context.ts";

/** Each rejoin leaves records that last, so a host that makes new keys in a loop must not make them at its own pace. */
const REJOINS_PER_HOST = { burst: 5, everyMs: 60 * 60_000 };
const AUTHOR = "rejoin: SameTPM";

export class Rejoins {
  readonly #ctx: Context;
  readonly #allowance = new Throttle(REJOINS_PER_HOST);
  readonly #unrecorded = new Map<string, Deed>();
  readonly #history: WorkQueue;

  constructor(ctx: Context) {
    this.#ctx = ctx;
    // A queue, so that a write that fails is repeated, and the host waits for none of it.
    this.#history = ctx.queue("rejoin-history", 1, async (id) => {
      const deed = this.#unrecorded.get(id);
      if (deed !== undefined) await recordHistory(ctx.kube, deed);
      this.#unrecorded.delete(id);
    });
  }

  /** The caller holds the Host's lock. Resolves with nothing once the replacement is recorded. */
  async record(name: string, applicant: Applicant): Promise<Refusal | undefined> {
    const { kube, caches, fleet, recorder } = this.#ctx;
    if (this.#allowance.waitMs(name) > 0) return refuse("NameTaken", `${name} has rejoined too often within hours`);
    const { admitBy, certificates, tpm: tpmMode } = fleet.policy;
    const records = fleet.records(name);
    const needsNewMachine = certificates === "MachineApprover";
    // A new Machine is made from the old one, of which the cache keeps only a part.
    const machine = needsNewMachine && records.machine && (await kube.get(fleet.machineKind, records.machine.metadata));
    const [id, now] = [randomUUID(), kube.transport.serverNow()];
    const plan = planReplacement(
      { ...records, machine: machine || records.machine },
      // The TPM needs no window, and no other proof gets one.
      {
        by: AUTHOR,
        now,
        expiresAt: now,
        id,
        serial: applicant.hardware.serial,
        force: false,
        admitBy,
        tpmMode,
        needsNewMachine,
      },
    );
    if (!plan.ok) return refuse("NameTaken", plan.problem);
    const [decision, deed] = [
      plan.writes.find((write) => write.do === "decide"),
      plan.writes.find((write) => write.do === "record")?.deed,
    ];
    if (decision === undefined) throw new Error(`the replacement of ${name} writes no Host`);
    const { metadata } = caches.hosts.remember(await writeDecision(kube, decision));
    this.#allowance.take(name);
    const detail = `the new key ${applicant.keyFingerprint} proved the pinned TPM ${applicant.tpm}: ${deed?.detail}`;
    recorder.action({ resource: HOSTS, metadata }, "Rejoined", detail);
    this.#unrecorded.set(id, { host: name, action: "Rejoined", detail, at: timestamp(now), once: id });
    this.#history.add(id);
    return undefined;
  }
}
