/** What each stored request has been found to say. Opening one and checking its TPM's answer are done once. */
import type { Challenge, JoinRequest } from "../../api/join-request.ts";
import type { Refusal } from "../../api/refusal.ts";
import { keyOf } from "../../kube/store.ts";
import type { JoinKey } from "../../pki/join-key.ts";
import { TpmChallenger, type TpmClaim } from "../../pki/tpm-challenger.ts";
import { TpmRoots } from "../../pki/tpm-roots.ts";
import { type Verdict, verifyRequest } from "../../pki/verify-request.ts";
import type { Context } from "../shared/context.ts";

export class Verdicts {
  readonly #ctx: Context;
  readonly #byUid = new Map<string | undefined, Verdict>();
  readonly #challenger = new TpmChallenger();
  #roots: TpmRoots | undefined;

  constructor(ctx: Context) {
    this.#ctx = ctx;
    ctx.caches.requests.onChange((before, after) => {
      const isOver = before?.metadata.uid !== after?.metadata.uid || !after?.spec;
      if (before !== undefined && isOver) this.#byUid.delete(before.metadata.uid);
    });
  }

  has({ metadata }: JoinRequest): boolean {
    return this.#byUid.has(metadata.uid);
  }

  async of(request: JoinRequest, joinKey: JoinKey): Promise<Verdict> {
    const { metadata } = request;
    const verdict = this.#byUid.get(metadata.uid) ?? this.#withProof(await verifyRequest(request, joinKey));
    if (this.#ctx.caches.requests.get(keyOf(metadata)) === request) this.#byUid.set(metadata.uid, verdict);
    return verdict;
  }

  challenge(claim: TpmClaim): Challenge {
    return this.#challenger.challenge(claim, this.#ctx.kube.transport.serverNow());
  }

  checkRoots(claim: TpmClaim): Refusal | undefined {
    const { tpmRoots } = this.#ctx.fleet.policy;
    if (tpmRoots === undefined) return undefined;
    if (this.#roots?.pem !== tpmRoots) this.#roots = new TpmRoots(tpmRoots);
    return this.#roots.check(claim);
  }

  #withProof(verdict: Verdict): Verdict {
    if (!verdict.ok || verdict.tpmClaim === undefined || verdict.applicant.tpm !== undefined) return verdict;
    const tpm = this.#challenger.provedId(verdict.tpmClaim, this.#ctx.kube.transport.serverNow());
    return { ...verdict, applicant: { ...verdict.applicant, tpm } };
  }
}
