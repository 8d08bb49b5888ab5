/** The controller's side of the proof that a host can use the endorsement key that it claims. */
import { createHmac, randomBytes, timingSafeEqual } from "node:crypto";
import type { Challenge } from "../api/join-request.ts";
import { timestamp } from "../api/objects.ts";
import { makeCredential } from "./make-credential.ts";
import { answerFor, type Answering, boundObject, tpmIdOf } from "./tpm-binding.ts";

const LIFETIME_MS = 5 * 60_000;

/** What a signed request says about its host's TPM. Nothing in it is proved yet. */
export interface TpmClaim extends Answering {
  readonly modulus: Buffer;
  readonly certificate?: Buffer | undefined;
  /** Of the challenge that is answered, if one is. */
  readonly expires?: string | undefined;
  readonly answer?: Buffer | undefined;
}

/** Keeps nothing for a challenge: its secret can be worked out again from the request that answers it. */
export class TpmChallenger {
  /** Never stored. After a change of leader, a host that was between its two requests is challenged again. */
  readonly #key = randomBytes(32);

  challenge(claim: TpmClaim, now: Date): Challenge {
    const expires = timestamp(new Date(now.getTime() + LIFETIME_MS));
    const { name } = boundObject(claim.keyFingerprint);
    const { blob, seed } = makeCredential(claim.modulus, name, this.#secret(claim, expires));
    return { blob: blob.toString("base64url"), seed: seed.toString("base64url"), expires };
  }

  /** The TPM's ID, if the claim answers a challenge of ours that has not run out. */
  provedId(claim: TpmClaim, now: Date): string | undefined {
    const { expires = "", answer } = claim;
    const expected = answerFor(this.#secret(claim, expires), claim);
    const isRight = answer?.length === expected.length && timingSafeEqual(answer, expected);
    return isRight && now.getTime() <= Date.parse(expires) ? tpmIdOf(claim.modulus) : undefined;
  }

  #secret({ modulus, keyFingerprint }: TpmClaim, expires: string): Buffer {
    const lines = [tpmIdOf(modulus), keyFingerprint, expires];
    return createHmac("sha256", this.#key).update(lines.join("\n")).digest();
  }
}
