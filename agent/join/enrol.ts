/** Files a JoinRequest and waits for the token. */
import type { KeyObject } from "node:crypto";
import { CONDITIONS, findCondition } from "../../src/api/conditions.ts";
import type { Grant, Statement } from "../../src/api/enrolment.ts";
import { JOIN_REQUESTS } from "../../src/api/join-request.ts";
import { generateKey } from "../../src/pki/keys.ts";
import { openGrant } from "../../src/pki/sealed-grant.ts";
import { signRequest } from "../../src/pki/sign-request.ts";
import { jitter, sleep } from "../../src/runtime/backoff.ts";
import { type Attempt, StartOver } from "./attempt.ts";
import type { Credential } from "./credentials.ts";

/** The right to watch one request would be the right to watch them all, so the agent polls. */
const POLL = {
  firstMs: 25,
  /** An operator may approve at any moment, and is watching. */
  maxWhileRefusedMs: 2000,
  /** The controller is away, or busy with a large fleet whose polls would slow it further. */
  maxWhileUnansweredMs: 8000,
};
const SAY_UNANSWERED_AFTER_MS = 1000;

export async function enrol(
  attempt: Attempt,
  credential: Credential,
  hostKey: KeyObject,
  statement: Statement,
): Promise<Grant> {
  const { progress, signal } = attempt;
  const { kube, user } = credential;
  const replyKey = generateKey();
  const signed = await signRequest(statement, { hostKey, replyKey, requester: user });
  const began = performance.now();
  const { metadata } = await kube.create(JOIN_REQUESTS, signed, { signal });

  let maxMs = POLL.maxWhileUnansweredMs;
  for (;;) {
    // Each pause grows with the time taken so far, so a fleet that slows the API server asks it less often.
    const waitedMs = performance.now() - began;
    await sleep(jitter(Math.min(Math.max(POLL.firstMs, waitedMs / 2), maxMs)), signal);
    const request = await kube.get(JOIN_REQUESTS, metadata, { signal, notOlderThan: metadata.resourceVersion });
    // The controller deletes a request that has expired, and one whose refusal no longer holds.
    if (request === undefined) throw new StartOver();
    if (request.status?.sealedToken !== undefined) return openGrant(request.status.sealedToken, replyKey);

    const { reason, message = "" } = findCondition(request, CONDITIONS.admitted) ?? {};
    if (reason !== undefined) {
      maxMs = POLL.maxWhileRefusedMs;
      progress.report({ state: "Refused", reason, message });
    } else if (waitedMs > SAY_UNANSWERED_AFTER_MS) {
      progress.report({ state: "Waiting", reason: "AwaitingController", message: "the request has no answer yet" });
    }
  }
}
