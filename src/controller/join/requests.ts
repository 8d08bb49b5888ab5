/** The life of JoinRequests. Each is sorted first, so that junk never stands in a queue before a host that is let in. */
import type { Applicant } from "../../api/enrolment.ts";
import { answerOf, JOIN_REQUESTS, type JoinRequest } from "../../api/join-request.ts";
import { isReady } from "../../api/objects.ts";
import { pinTerms } from "../../host/upkeep.ts";
import { keyOf } from "../../kube/store.ts";
import { firstLabel } from "../../net/dns-name.ts";
import { LOCALHOST_LABELS } from "../../net/localhost.ts";
import { Throttle } from "../../runtime/throttle.ts";
import type { Context } from "../shared/context.ts";
import { Rejoins } from "./rejoins.ts";
import { RequestAnswers } from "./request-answers.ts";
import { isDismissal, isWelcome, type Ruling, Rulings } from "./rulings.ts";

/** Past this, the oldest refused requests are deleted. A quota would lock real hosts out instead. */
export const MAX_REFUSED_REQUESTS = 1000;
/** An agent that still waits files again. */
const REFUSED_LIFETIME_MS = 10 * 60_000;
const ADMITTED_LIFETIME_MS = 2 * 60_000;
/** An agent looks for its answer every eight seconds at the least. */
const CHALLENGED_LIFETIME_MS = 60_000;
const UNSETTLED_RECHECK_MS = 100;
/** An admitted host that files in a loop gets no more of our work than this. */
const ADMISSIONS_PER_HOST = { burst: 20, everyMs: 1000 };
/** Past this, a name's challenges wait their turn among the refusals. */
const HASTY_CHALLENGES = { burst: 20, everyMs: 1000 };

export function reconcileRequests(ctx: Context): void {
  const { caches, kube, metrics } = ctx;
  const rejoins = new Rejoins(ctx);
  const rulings = new Rulings(ctx, rejoins);
  const answers = new RequestAnswers(ctx, rulings, rejoins);
  const challenges = new Throttle(HASTY_CHALLENGES);
  const admissions = new Throttle(ADMISSIONS_PER_HOST);
  /** The requests that are not on their way to a token, oldest first. */
  const refused = new Set<string>();
  const evicted = new Set<string>();

  function unanswered(key: string): JoinRequest | undefined {
    const request = caches.requests.get(key);
    return request === undefined || isClosed(request) || evicted.has(key) ? undefined : request;
  }

  const deciding = (act: (key: string, request: JoinRequest, decision: Ruling) => Promise<void> | void) => {
    return async (key: string) => {
      const request = unanswered(key);
      if (request === undefined) return;
      const decision = await rulings.decide(request);
      // If the request changed meanwhile, that change has queued it again.
      if (unanswered(key) === request) await act(key, request, decision);
    };
  };

  const sorting = ctx.queue("requests", 4, async (key) => {
    const request = unanswered(key);
    if (request === undefined) return;
    if (rulings.deservesHaste(request)) return deciding(sort)(key);
    // In a flood, most of these are evicted before anything is spent on their signatures.
    refusing.add(key);
    setAside(key);
  });

  function sort(key: string, _request: JoinRequest, decision: Ruling): void {
    if (isWelcome(decision) && admissions.take(decision.host)) {
      refused.delete(key);
      return admitting.add(key);
    }
    if (decision.kind === "challenge" && decision.haste !== undefined && challenges.take(decision.haste)) {
      challenging.add(key);
    } else if (isDismissal(decision)) refusing.add(key);
    else sorting.addAfter(key, decision.kind === "wait" ? UNSETTLED_RECHECK_MS : ADMISSIONS_PER_HOST.everyMs);
    setAside(key);
  }

  function setAside(key: string): void {
    if (evicted.has(key)) return;
    refused.add(key);
    for (const oldest of refused) {
      if (refused.size <= MAX_REFUSED_REQUESTS) break;
      refused.delete(oldest);
      evicted.add(oldest);
      deleting.add(oldest);
      metrics.evictions.inc();
    }
  }

  const admitting = ctx.queue(
    "admissions",
    16,
    deciding(async (key, request, decision) => {
      if (isWelcome(decision) && (await answers.admit(request, decision.host))) {
        for (const { metadata } of mendedBy(decision.applicant)) deleting.add(keyOf(metadata));
      } else sorting.add(key);
    }),
  );

  /** What a host filed before its agent was upgraded, or before its TPM answered, would go on showing as its refusal. */
  function mendedBy({ nodeName, keyFingerprint, tpm }: Applicant): JoinRequest[] {
    return caches.requests.find("label", firstLabel(nodeName)).filter((old) => {
      const reason = answerOf(old)?.reason;
      const lackedTpm = reason === "TPMRequired" && tpm !== undefined && old.status?.keyFingerprint === keyFingerprint;
      return reason === "AgentOutdated" || lackedTpm;
    });
  }

  const dismiss = deciding(async (key, request, decision) => {
    if (isDismissal(decision)) await answers.dismiss(request, decision);
    else sorting.add(key);
  });
  const challenging = ctx.queue("challenges", 16, dismiss);
  const refusing = ctx.queue("refusals", 2, dismiss);

  const deleting = ctx.queue("request-deletions", 64, async (key) => {
    const request = caches.requests.get(key);
    if (request !== undefined) await kube.delete(JOIN_REQUESTS, request.metadata);
  });

  caches.requests.onChange((before, after) => {
    if (after !== undefined) {
      const key = keyOf(after.metadata);
      if (isAdmitted(after)) refused.delete(key);
      else if (isClosed(after)) setAside(key);
      else sorting.add(key);
      deleting.addAfter(key, lifetimeMs(after));
    } else if (before !== undefined) {
      const key = keyOf(before.metadata);
      for (const keys of [refused, evicted]) keys.delete(key);
      for (const queue of [sorting, admitting, challenging, refusing, deleting]) queue.forget(key);
    }
  });

  const reconsider = (requests: Iterable<JoinRequest>) => {
    for (const { metadata } of requests) sorting.add(keyOf(metadata));
  };
  const reconsiderName = (name = "") => reconsider(caches.requests.find("label", firstLabel(name)));
  const reconsiderAll = () => reconsider(caches.requests.values());
  caches.hosts.onChange((before, after) => {
    reconsiderName((after ?? before)?.metadata.name);
    reconsider(caches.requests.find("key", (after && pinTerms(after).keyFingerprint) ?? ""));
    if (before?.metadata.generation !== after?.metadata.generation) LOCALHOST_LABELS.forEach(reconsiderName);
  });
  caches.nodes.onChange((before, after) => {
    if (!before || !after || isReady(before) !== isReady(after)) reconsiderName((after ?? before)?.metadata.name);
  });
  caches.machines.onChange((before, after) => after === undefined && reconsiderName(before?.metadata.name));
  caches.onRetirement(reconsiderName);
  caches.onForeignChange(reconsiderName);
  caches.joinKey.onChange(reconsiderAll);
  caches.onPolicyChange(reconsiderAll);
  ctx.guard.onEnforced(reconsiderAll);
}

function isAdmitted(request: JoinRequest): boolean {
  return answerOf(request)?.status === "True";
}

function isChallenged(request: JoinRequest): boolean {
  return answerOf(request)?.reason === "TPMChallenge";
}

/** Its answer can never change: it is admitted, or challenged, or what an outdated agent sent has been erased. */
function isClosed(request: JoinRequest): boolean {
  const isErased = request.spec?.request === "" && request.status !== undefined;
  return isAdmitted(request) || isChallenged(request) || isErased;
}

function lifetimeMs(request: JoinRequest): number {
  if (isAdmitted(request)) return ADMITTED_LIFETIME_MS;
  return isChallenged(request) ? CHALLENGED_LIFETIME_MS : REFUSED_LIFETIME_MS;
}
