/** Deciding one JoinRequest and writing its answer. */
import { decodeJwt } from "jose/jwt/decode";
import { CONDITIONS, findCondition, type Observation, withConditions } from "../../api/conditions.ts";
import type { Applicant } from "../../api/enrolment.ts";
import { JOIN_REQUESTS, type JoinRequest } from "../../api/join-request.ts";
import { NODE_USER_PREFIX } from "../../api/names.ts";
import { type Refusal, refuse } from "../../api/reasons.ts";
import { hostForName } from "../../host/names.ts";
import { isSettled } from "../../host/state.ts";
import { ignoring } from "../../kube/api-error.ts";
import { parseDnsName } from "../../net/dns-name.ts";
import { type Verdict, verifyRequest } from "../../pki/verify-request.ts";
import { admit, type Admitted, nameAskedFor } from "../../registration/admission/admit.ts";
import { recordContest } from "../reconcilers/contest.ts";
import type { Context } from "../shared/context.ts";
import { writeStatus } from "../shared/writes.ts";
import { enrol } from "./enrol.ts";
import { SerialGuesses } from "./serial-guesses.ts";

export type Ruling =
  | { readonly kind: "admit"; readonly applicant: Applicant; readonly admitted: Admitted }
  | { readonly kind: "refuse"; readonly applicant?: Applicant; readonly refusal: Refusal }
  /** Its Host is being restored or cleared for a replacement. */
  | { readonly kind: "wait" };

export class RequestAnswers {
  readonly #ctx: Context;
  readonly #guesses = new SerialGuesses();
  readonly #verdicts = new Map<string, Verdict>();

  constructor(ctx: Context) {
    this.#ctx = ctx;
    ctx.caches.requests.onChange((before, after) => {
      if (before && (before.metadata.uid !== after?.metadata.uid || !after?.spec)) this.#verdicts.delete(uidOf(before));
    });
  }

  /** Whether deciding is cheap, or may well let a host in. It believes the request, so it must only order our work. */
  deservesHaste(request: JoinRequest): boolean {
    if (this.#verdicts.has(uidOf(request)) || request.spec?.requester.startsWith(NODE_USER_PREFIX)) return true;
    return hostForName(claimedName(request) ?? "", this.#ctx.fleet) !== undefined;
  }

  async decide(request: JoinRequest): Promise<Ruling> {
    const { fleet, kube, caches } = this.#ctx;
    const verdict = this.#verdicts.get(uidOf(request)) ?? (await verifyRequest(request));
    const { namespace, name } = request.metadata;
    if (caches.requests.get(`${namespace}/${name}`) === request) this.#verdicts.set(uidOf(request), verdict);
    if (!verdict.ok) return { kind: "refuse", refusal: verdict };

    const { applicant } = verdict;
    if (!isSettled(fleet.state(nameAskedFor(applicant, fleet)))) return { kind: "wait" };
    // Guesses that were stored during a suspension must not all be tried when it ends.
    const wasSuspended = findCondition(request, CONDITIONS.admitted)?.reason === "SerialSuspended";
    const serialsSuspended = (guessedAt: string) => wasSuspended || this.#guesses.isSuspended(guessedAt);
    const result = admit(applicant, fleet, { now: kube.transport.serverNow(), serialsSuspended });
    if (result.ok) return { kind: "admit", applicant, admitted: result };
    const { serial } = applicant.hardware;
    if (result.guessedAt !== undefined && serial !== undefined) this.#guesses.record(result.guessedAt, serial);
    return { kind: "refuse", applicant, refusal: result };
  }

  /** Resolves with false if the decision has changed meanwhile, and must be made again. */
  async admit(request: JoinRequest, host: string): Promise<boolean> {
    const { guard, hostLock, kube } = this.#ctx;
    const isEnforced = await guard.check();
    return hostLock.run(host, async () => {
      const decision = await this.decide(request);
      if (decision.kind !== "admit" || decision.admitted.host !== host) return false;
      const { applicant, admitted } = decision;
      if (!isEnforced) {
        await this.refuse(request, refuse("PolicyNotEnforced"), applicant);
      } else if (request.status !== undefined || (admitted.trustsRequester && !guard.covers(request))) {
        // The host that was refused may be long gone, and a requester from before the policy may be forged.
        // An agent whose request disappears files a new one, and that one settles both doubts.
        await kube.delete(JOIN_REQUESTS, request.metadata);
      } else {
        const sealedToken = await enrol(this.#ctx, applicant, admitted);
        const answer = { ok: true, reason: admitted.pin.admittedBy, message: `admitted as Host ${host}` };
        await this.#answer(request, answer, applicant, sealedToken);
      }
      return true;
    });
  }

  async refuse(request: JoinRequest, refusal: Refusal, applicant: Applicant | undefined): Promise<void> {
    const isNew = findCondition(request, CONDITIONS.admitted)?.reason !== refusal.reason;
    if (refusal.reason === "NameTaken" && applicant !== undefined) await recordContest(this.#ctx, applicant);
    await this.#answer(request, refusal, applicant);
    const subject = { resource: JOIN_REQUESTS, metadata: request.metadata };
    if (isNew) this.#ctx.recorder.strangerRefusal(subject, named(refusal, applicant), applicant?.nodeName ?? "");
  }

  async #answer(request: JoinRequest, answer: Observation, applicant?: Applicant, sealedToken?: string): Promise<void> {
    const { kube, caches } = this.#ctx;
    const { nodeName, address, keyFingerprint } = applicant ?? {};
    const conditions = withConditions(request.status?.conditions, { [CONDITIONS.admitted]: answer }, new Date());
    const status = { nodeName, address, keyFingerprint, sealedToken, conditions };
    await writeStatus(kube, caches.requests, request, status).catch(ignoring(404));
  }
}

function uidOf({ metadata }: JoinRequest): string {
  return metadata.uid ?? "";
}

function claimedName({ spec }: JoinRequest): string | undefined {
  try {
    const { nodeName } = decodeJwt(spec?.request ?? "");
    return typeof nodeName === "string" ? parseDnsName(nodeName) : undefined;
  } catch {
    return undefined;
  }
}

/** A request's own name says nothing to an operator. */
function named(refusal: Refusal, applicant: Applicant | undefined): Refusal {
  const who = applicant && `${applicant.nodeName} with key ${applicant.keyFingerprint}: `;
  return { ...refusal, message: `${who ?? ""}${refusal.message}` };
}
