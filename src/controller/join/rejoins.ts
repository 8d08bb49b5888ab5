/** `rejoin: SameTPM`: the controller records what `rollcall replace` would, and the rest goes as after that command. */
import { randomUUID } from "node:crypto";
import type { Applicant } from "../../api/enrolment.ts";
import { HOSTS } from "../../api/host.ts";
import { type Refusal, refuse } from "../../api/refusal.ts";
import { recordHistory } from "../../history/record.ts";
import { pinOf, stateOf, type Target } from "../../host/state.ts";
import { planReplacement } from "../../host/transitions/replace.ts";
import type { Transition } from "../../host/transitions/transition.ts";
import { writeDecision } from "../../operations/writes.ts";
import { Throttle } from "../../runtime/throttle.ts";
import type { Context } from "../shared/context.ts";

/** Each rejoin leaves records that last, so a host that makes new keys in a loop must not make them at its own pace. */
const REJOINS_PER_HOST = { burst: 5, everyMs: 60 * 60_000 };
const AUTHOR = "rejoin: SameTPM";

export class Rejoins {
  readonly #ctx: Context;
  readonly #allowance = new Throttle(REJOINS_PER_HOST);

  constructor(ctx: Context) {
    this.#ctx = ctx;
  }

  /** What keeps a host that may rejoin from doing so now. */
  check(name: string, applicant: Applicant): Refusal | undefined {
    if (this.#allowance.waitMs(name) > 0) return refuse("NameTaken", `${name} has rejoined too often within hours`);
    const plan = this.#plan(this.#ctx.fleet.records(name), applicant);
    return plan.ok ? undefined : refuse("NameTaken", plan.problem);
  }

  /** The caller holds the Host's lock, and has found nothing wrong with `check`. */
  async record(name: string, applicant: Applicant): Promise<void> {
    const { kube, caches, fleet, recorder } = this.#ctx;
    const records = fleet.records(name);
    // A new Machine is made from the old one, of which the cache keeps only a part.
    const machine = records.machine && (await kube.get(fleet.machineKind, records.machine.metadata));
    const plan = this.#plan({ ...records, machine }, applicant);
    if (!plan.ok) throw new Error(`cannot record the rejoin of ${name}: ${plan.problem}`);
    const retired = plan.writes.find((write) => write.do === "record")?.deed.detail;
    const detail = `the new key ${applicant.keyFingerprint} proved the pinned TPM ${applicant.tpm}: ${retired}`;
    // The entry comes first, since after a crash nothing would say that it is owed. The old key is retired only once.
    const once = pinOf(stateOf(records))?.keyFingerprint;
    await recordHistory(kube, { host: name, action: "Rejoined", detail, once });
    for (const write of plan.writes) if (write.do === "decide") caches.hosts.remember(await writeDecision(kube, write));
    recorder.action({ resource: HOSTS, metadata: records.host?.metadata ?? { name } }, "Rejoined", detail);
    this.#allowance.take(name);
  }

  #plan(target: Target, { hardware: { serial } }: Applicant): Transition {
    const { admitBy, certificates, tpm: tpmMode } = this.#ctx.fleet.policy;
    const now = this.#ctx.kube.transport.serverNow();
    const policy = { admitBy, tpmMode, needsNewMachine: certificates === "MachineApprover" };
    // The TPM needs no window, and no other proof gets one. The server's clock is known only to the second.
    const wishes = { id: randomUUID(), serial, expiresAt: new Date(now.getTime() - 2000), force: false };
    return planReplacement(target, { by: AUTHOR, now, ...policy, ...wishes });
  }
}
