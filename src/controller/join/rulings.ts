/** Deciding what one JoinRequest gets. Nothing here writes. */
import { decodeJwt } from "jose/jwt/decode";
import type { Applicant } from "../../api/enrolment.ts";
import { answerOf, type Challenge, type JoinRequest } from "../../api/join-request.ts";
import { NODE_USER_PREFIX } from "../../api/names.ts";
import type { Refusal } from "../../api/refusal.ts";
import { hostForName } from "../../host/names.ts";
import { isSettled } from "../../host/state.ts";
import { parseDnsName } from "../../net/dns-name.ts";
import { readLabel } from "../../pki/envelope.ts";
import type { JoinKey } from "../../pki/join-key.ts";
import type { TpmClaim } from "../../pki/tpm-challenger.ts";
import { admit, type Admitted, nameAskedFor } from "../../registration/admission/admit.ts";
import { withListedName } from "../../registration/admission/nameless.ts";
import type { Context } from "../shared/context.ts";
import { keepJoinKey } from "./join-key.ts";
import type { Rejoins } from "./rejoins.ts";
import { SerialGuesses } from "./serial-guesses.ts";
import { Verdicts } from "./verdicts.ts";

export type Dismissal =
  | { readonly kind: "refuse"; readonly applicant?: Applicant; readonly refusal: Refusal }
  /** `haste` is set if the host may well be let in, and names the allowance that its challenge comes out of. */
  | { readonly kind: "challenge"; readonly applicant: Applicant; readonly claim: TpmClaim; readonly haste?: string }
  /** It is deleted, so that its agent files one that can be answered. */
  | { readonly kind: "refile" }
  /** It is not sealed, as those of release 0.1.0 were not. */
  | { readonly kind: "outdated"; readonly nodeName: string | undefined };

/** Its Host is written under that Host's lock. For a rejoin that is the replacement, and the admission follows. */
export type Welcome = { readonly host: string; readonly applicant: Applicant } & (
  { readonly kind: "admit"; readonly admitted: Admitted } | { readonly kind: "rejoin" }
);

/** It waits while its Host is being restored or cleared for a replacement, or there is no join key yet. */
export type Ruling = Welcome | Dismissal | { readonly kind: "wait" };

export function isWelcome(ruling: Ruling): ruling is Welcome {
  return ruling.kind === "admit" || ruling.kind === "rejoin";
}

export function isDismissal(ruling: Ruling): ruling is Dismissal {
  return !isWelcome(ruling) && ruling.kind !== "wait";
}

export class Rulings {
  readonly #ctx: Context;
  readonly #guesses = new SerialGuesses();
  readonly #rejoins: Rejoins;
  readonly #verdicts: Verdicts;
  readonly #joinKey: () => JoinKey | undefined;

  constructor(ctx: Context, rejoins: Rejoins) {
    this.#ctx = ctx;
    this.#rejoins = rejoins;
    this.#verdicts = new Verdicts(ctx);
    this.#joinKey = keepJoinKey(ctx);
  }

  /** Whether deciding is cheap, or may well let a host in. It believes the request, so it must only order our work. */
  deservesHaste(request: JoinRequest): boolean {
    if (this.#joinKey() === undefined || this.#verdicts.has(request)) return true;
    if (request.spec?.requester.startsWith(NODE_USER_PREFIX)) return true;
    const claimed = parseDnsName(readLabel(request.spec?.request).nodeName ?? "");
    return hostForName(claimed ?? "", this.#ctx.fleet) !== undefined;
  }

  async decide(request: JoinRequest): Promise<Ruling> {
    const [joinKey, sealedTo] = [this.#joinKey(), readLabel(request.spec?.request).joinKey];
    const unsealedName = sealedTo === undefined ? nameInClear(request) : undefined;
    if (unsealedName !== undefined) return { kind: "outdated", nodeName: parseDnsName(unsealedName) };
    if (joinKey === undefined) return { kind: "wait" };
    if (sealedTo !== undefined && sealedTo !== joinKey.fingerprint) return { kind: "refile" };

    const verdict = await this.#verdicts.of(request, joinKey);
    if (!verdict.ok) return { kind: "refuse", refusal: verdict };
    const { applicant, tpmClaim } = verdict;
    if (tpmClaim === undefined) return this.#judge(request, applicant);
    if (this.#ctx.fleet.policy.tpm === "Ignore") return this.#judge(request, { ...applicant, tpm: undefined });
    // The challenge comes before every check of who is asking, so that it tells a stranger nothing.
    if (applicant.tpm === undefined) return this.#askForProof(request, applicant, tpmClaim);
    const refusal = this.#verdicts.checkRoots(tpmClaim);
    return refusal === undefined ? this.#judge(request, applicant) : { kind: "refuse", applicant, refusal };
  }

  challenge(claim: TpmClaim): Challenge {
    return this.#verdicts.challenge(claim);
  }

  #askForProof(request: JoinRequest, applicant: Applicant, claim: TpmClaim): Ruling {
    const { fleet } = this.#ctx;
    // It was refused while the policy ignored TPMs.
    if (request.status !== undefined) return { kind: "refile" };
    // A pinned key and a running node each have an allowance that no stranger can use up.
    const { keyFingerprint, requester, nodeName } = applicant;
    const own = fleet.hostWithKey(keyFingerprint)
      ? keyFingerprint
      : requester.startsWith(NODE_USER_PREFIX) && requester;
    return { kind: "challenge", applicant, claim, haste: own || hostForName(nodeName, fleet)?.metadata.name };
  }

  #judge(request: JoinRequest, asking: Applicant): Ruling {
    const { fleet, kube } = this.#ctx;
    const { serial } = asking.hardware;
    // Guesses that were stored during a suspension must not all be tried when it ends.
    const wasSuspended = answerOf(request)?.reason === "SerialSuspended";
    const serialsSuspended = (guessedAt: string) => wasSuspended || this.#guesses.isSuspended(guessedAt, serial);
    const when = { now: kube.transport.serverNow(), serialsSuspended };
    const named = withListedName(asking, fleet, when);
    const applicant = named.ok ? named.applicant : asking;
    const host = nameAskedFor(applicant, fleet);
    if (!isSettled(fleet.state(host))) return { kind: "wait" };
    const result = named.ok ? admit(applicant, fleet, when) : named;
    if (result.ok) return { kind: "admit", host: result.host, applicant, admitted: result };
    if (result.mayRejoin) {
      const refusal = this.#rejoins.check(host, applicant);
      return refusal === undefined ? { kind: "rejoin", host, applicant } : { kind: "refuse", applicant, refusal };
    }
    if (result.guessedAt !== undefined && serial !== undefined) this.#guesses.record(result.guessedAt, serial);
    return { kind: "refuse", applicant, refusal: result };
  }
}

/** Only so that the refusal can be shown beside that host. Nothing vouches for it. */
function nameInClear({ spec }: JoinRequest): string | undefined {
  try {
    const { nodeName } = decodeJwt(spec?.request ?? "");
    return typeof nodeName === "string" ? nodeName : undefined;
  } catch {
    return undefined;
  }
}
