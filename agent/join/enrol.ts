/** Files a JoinRequest, answers the TPM's challenge with a second one, and waits for the token. */
import type { KeyObject } from "node:crypto";
import { CONDITIONS, findCondition } from "../../src/api/conditions.ts";
import type { Grant, Statement } from "../../src/api/enrolment.ts";
import { type Challenge, JOIN_REQUESTS } from "../../src/api/join-request.ts";
import { JOIN_KEY_NAME, NAMESPACE } from "../../src/api/names.ts";
import { CONFIG_MAPS } from "../../src/api/resources.ts";
import type { Kube } from "../../src/kube/client.ts";
import { readPublishedKey } from "../../src/pki/join-key.ts";
import { fingerprintOf, generateKey, type Point, pointOf } from "../../src/pki/keys.ts";
import { openGrant } from "../../src/pki/sealed-grant.ts";
import { type Signer, signRequest } from "../../src/pki/sign-request.ts";
import { jitter, sleep } from "../../src/runtime/backoff.ts";
import { type Attempt, StartOver } from "./attempt.ts";
import type { Credential } from "./credentials.ts";

/** The right to watch one request would be the right to watch them all, so the agent polls. */
const POLL = {
  firstMs: 25,
  /** An answer takes the controller several writes, each about as slow as the agent's own last call. */
  callsPerAnswer: 4,
  /** An operator may approve at any moment, and is watching. */
  maxWhileRefusedMs: 2000,
  /** The controller is away, or busy with a large fleet whose polls would slow it further. */
  maxWhileUnansweredMs: 8000,
};
const SAY_UNANSWERED_AFTER_MS = 1000;

type Answer = { readonly grant: Grant } | { readonly challenge: Challenge };

export async function enrol(
  attempt: Attempt,
  { kube, user }: Credential,
  hostKey: KeyObject,
  statement: Statement,
): Promise<Grant> {
  const { progress, signal, tpm } = attempt;
  const onSlow = (message: string) => progress.report({ state: "Waiting", reason: "TPMUnavailable", message });
  tpm.start();
  const joinKey = await awaitJoinKey(attempt, kube);
  const file = (proof: Pick<Signer, "ek" | "opened">) => {
    progress.tpm = tpm.summary;
    return ask(attempt, kube, statement, { hostKey, replyKey: generateKey(), requester: user, joinKey, ...proof });
  };

  const ek = (await tpm.find({ signal, onSlow }))?.modulus;
  const first = await file({ ek });
  if ("grant" in first) return first.grant;
  const opened = await tpm.open(first.challenge, fingerprintOf(pointOf(hostKey)), { signal, onSlow });
  const second = await file(opened === undefined ? {} : { ek, opened });
  // Another leader has taken over, or the answer came too late.
  if ("challenge" in second) throw new StartOver();
  return second.grant;
}

/** Read afresh for each attempt, over a connection that the kubeconfig's CA vouches for. No host can write it. */
async function awaitJoinKey({ progress, signal }: Attempt, kube: Kube): Promise<Point> {
  const began = performance.now();
  for (;;) {
    const calledAt = performance.now();
    const published = await kube.get(CONFIG_MAPS, { namespace: NAMESPACE, name: JOIN_KEY_NAME }, { signal });
    const key = readPublishedKey(published);
    if (key !== undefined) return key;
    if ((await pause(began, calledAt, POLL.maxWhileUnansweredMs, signal)) > SAY_UNANSWERED_AFTER_MS) {
      progress.report({ state: "Waiting", reason: "AwaitingController", message: "it has published no join key yet" });
    }
  }
}

async function ask(attempt: Attempt, kube: Kube, statement: Statement, signer: Signer): Promise<Answer> {
  const { progress, signal, tpm } = attempt;
  const signed = await signRequest(statement, signer);
  const began = performance.now();
  const { metadata } = await kube.create(JOIN_REQUESTS, signed, { signal });

  let maxMs = POLL.maxWhileUnansweredMs;
  for (let calledAt = began; ;) {
    const waitedMs = await pause(began, calledAt, maxMs, signal);
    calledAt = performance.now();
    const request = await kube.get(JOIN_REQUESTS, metadata, { signal, notOlderThan: metadata.resourceVersion });
    // The controller deletes a request that has expired, and one whose refusal no longer holds.
    if (request === undefined) throw new StartOver();
    const { sealedToken, challenge } = request.status ?? {};
    if (sealedToken !== undefined) return { grant: await openGrant(sealedToken, signer.replyKey) };
    if (challenge !== undefined) return { challenge };

    const { reason, message = "" } = findCondition(request, CONDITIONS.admitted) ?? {};
    if (reason !== undefined) {
      maxMs = POLL.maxWhileRefusedMs;
      progress.report({ state: "Refused", reason, message });
      // A TPM that was slow or broken may be all that this host lacks.
      tpm.start();
      if (tpm.hasArrived) throw new StartOver();
    } else if (waitedMs > SAY_UNANSWERED_AFTER_MS) {
      progress.report({ state: "Waiting", reason: "AwaitingController", message: "the request has no answer yet" });
    }
  }
}

/**
 * Gives the time taken so far. The pause grows with that time and with the last call's, so a fleet that slows the API
 * server asks less often.
 */
async function pause(began: number, calledAt: number, maxMs: number, signal: AbortSignal): Promise<number> {
  const [waitedMs, callMs] = [performance.now() - began, performance.now() - calledAt];
  await sleep(jitter(Math.min(Math.max(POLL.firstMs, waitedMs / 2, callMs * POLL.callsPerAnswer), maxMs)), signal);
  return waitedMs;
}
