/** Writing the answer to one JoinRequest. */
import { CONDITIONS, type Observation, withConditions } from "../../api/conditions.ts";
import type { Applicant } from "../../api/enrolment.ts";
import { answerOf, JOIN_REQUESTS, type JoinRequest } from "../../api/join-request.ts";
import { timestamp } from "../../api/objects.ts";
import { type Refusal, refuse } from "../../api/refusal.ts";
import { ignoring } from "../../kube/api-error.ts";
import { recordContest } from "../reconcilers/contest.ts";
import type { Context } from "../shared/context.ts";
import { writeStatus } from "../shared/writes.ts";
import { enrol } from "./enrol.ts";
import type { Rejoins } from "./rejoins.ts";
import { type Dismissal, isWelcome, type Rulings } from "./rulings.ts";

type Summary = Omit<NonNullable<JoinRequest["status"]>, "conditions">;

export class RequestAnswers {
  readonly #ctx: Context;
  readonly #rulings: Rulings;
  readonly #rejoins: Rejoins;

  constructor(ctx: Context, rulings: Rulings, rejoins: Rejoins) {
    this.#ctx = ctx;
    this.#rulings = rulings;
    this.#rejoins = rejoins;
  }

  /** Resolves with false if the request has no answer yet, and must be decided again. */
  async admit(request: JoinRequest, host: string): Promise<boolean> {
    const { guard, hostLock, kube } = this.#ctx;
    const isEnforced = await guard.check();
    return hostLock.run(host, async () => {
      const ruling = await this.#rulings.decide(request);
      if (!isWelcome(ruling) || ruling.host !== host) return false;
      const { applicant } = ruling;
      const admitted = ruling.kind === "admit" ? ruling.admitted : undefined;
      if (!isEnforced) {
        await this.#refuse(request, refuse("PolicyNotEnforced"), summaryOf(applicant));
      } else if (request.status !== undefined || (admitted?.trustsRequester && !guard.covers(request))) {
        // The host that was refused may be long gone, and a requester from before the policy may be forged.
        // An agent whose request disappears files a new one, and that one settles both doubts.
        await kube.delete(JOIN_REQUESTS, request.metadata);
      } else if (admitted === undefined) {
        await this.#rejoins.record(host, applicant);
        return false;
      } else {
        const sealedToken = await enrol(this.#ctx, applicant, admitted);
        const answer = { ok: true, reason: admitted.pin.admittedBy, message: `admitted as Host ${host}` };
        await this.#answer(request, answer, { ...summaryOf(applicant), sealedToken });
      }
      return true;
    });
  }

  /** Any answer but a token. */
  async dismiss(request: JoinRequest, ruling: Dismissal): Promise<void> {
    const { kube, caches } = this.#ctx;
    switch (ruling.kind) {
      case "refuse":
        if (ruling.refusal.reason === "NameTaken" && ruling.applicant) await recordContest(this.#ctx, ruling.applicant);
        return this.#refuse(request, ruling.refusal, summaryOf(ruling.applicant));
      case "refile":
        await kube.delete(JOIN_REQUESTS, request.metadata);
        return;
      case "challenge": {
        const { reason, message } = refuse("TPMChallenge");
        const lastTransitionTime = timestamp(new Date());
        const conditions = [{ type: CONDITIONS.admitted, status: "Unknown", reason, message, lastTransitionTime }];
        const status = { ...summaryOf(ruling.applicant), challenge: this.#rulings.challenge(ruling.claim), conditions };
        await writeStatus(kube, caches.requests, request, status).catch(ignoring(404));
        return;
      }
      case "outdated": {
        const [refusal, summary] = [refuse("AgentOutdated"), { nodeName: ruling.nodeName }];
        await this.#answer(request, refusal, summary);
        // It holds a serial and perhaps a secret in clear. Nothing gives its name away before they are gone.
        const { name, namespace } = request.metadata;
        await kube.patch(JOIN_REQUESTS, { name, namespace }, { spec: { request: "" } }).catch(ignoring(404));
        return this.#record(request, refusal, summary);
      }
    }
  }

  async #refuse(request: JoinRequest, refusal: Refusal, summary: Summary): Promise<void> {
    await this.#answer(request, refusal, summary);
    if (answerOf(request)?.reason !== refusal.reason) this.#record(request, refusal, summary);
  }

  /** A request's own name says nothing to an operator, so the message names the host. */
  #record({ metadata }: JoinRequest, refusal: Refusal, { nodeName = "", keyFingerprint }: Summary): void {
    const who = nodeName && `${nodeName}${keyFingerprint ? ` with key ${keyFingerprint}` : ""}: `;
    const named = { ...refusal, message: who + refusal.message };
    this.#ctx.recorder.strangerRefusal({ resource: JOIN_REQUESTS, metadata }, named, nodeName);
  }

  async #answer(request: JoinRequest, answer: Observation, summary: Summary): Promise<void> {
    const { kube, caches } = this.#ctx;
    const conditions = withConditions(request.status?.conditions, { [CONDITIONS.admitted]: answer }, new Date());
    await writeStatus(kube, caches.requests, request, { ...summary, conditions }).catch(ignoring(404));
  }
}

function summaryOf(applicant: Applicant | undefined): Summary {
  const { nodeName, address, keyFingerprint, tpm } = applicant ?? {};
  return { nodeName, address, keyFingerprint, tpm };
}
