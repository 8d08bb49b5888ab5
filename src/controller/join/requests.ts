/** The life of JoinRequests. Each is sorted first, so that junk never stands in a queue before a host that is let in. */
import { CONDITIONS, findCondition } from "../../api/conditions.ts";
import { JOIN_REQUESTS, type JoinRequest } from "../../api/join-request.ts";
import { pinTerms } from "../../host/upkeep.ts";
import { keyOf } from "../../kube/store.ts";
import { firstLabel } from "../../net/dns-name.ts";
import { Throttle } from "../../runtime/throttle.ts";
import type { Context } from "../shared/context.ts";
import { RequestAnswers, type Ruling } from "./request-answers.ts";

/** Past this, the oldest refused requests are deleted. A quota would lock real hosts out instead. */
export const MAX_REFUSED_REQUESTS = 1000;
/** An agent that still waits files again. */
const REFUSED_LIFETIME_MS = 10 * 60_000;
const ADMITTED_LIFETIME_MS = 2 * 60_000;
const UNSETTLED_RECHECK_MS = 100;
/** An admitted host that files in a loop gets no more of our work than this. */
const ADMISSIONS_PER_HOST = { burst: 20, everyMs: 1000 };

export function reconcileRequests(ctx: Context): void {
  const { caches, kube, metrics } = ctx;
  const answers = new RequestAnswers(ctx);
  const admissions = new Throttle(ADMISSIONS_PER_HOST);
  /** The requests that are not on their way to a token, oldest first. */
  const refused = new Set<string>();
  const evicted = new Set<string>();

  function unanswered(key: string): JoinRequest | undefined {
    const request = caches.requests.get(key);
    return request === undefined || isAdmitted(request) || evicted.has(key) ? undefined : request;
  }

  const deciding = (act: (key: string, request: JoinRequest, decision: Ruling) => Promise<void> | void) => {
    return async (key: string) => {
      const request = unanswered(key);
      if (request === undefined) return;
      const decision = await answers.decide(request);
      // If the request changed meanwhile, that change has queued it again.
      if (unanswered(key) === request) await act(key, request, decision);
    };
  };

  const sorting = ctx.queue("requests", 4, async (key) => {
    const request = unanswered(key);
    if (request === undefined) return;
    if (answers.deservesHaste(request)) return deciding(sort)(key);
    // In a flood, most of these are evicted before anything is spent on their signatures.
    refusing.add(key);
    setAside(key);
  });

  function sort(key: string, _request: JoinRequest, decision: Ruling): void {
    if (decision.kind === "admit" && admissions.take(decision.admitted.host)) {
      refused.delete(key);
      return admitting.add(key);
    }
    if (decision.kind === "refuse") refusing.add(key);
    else sorting.addAfter(key, decision.kind === "wait" ? UNSETTLED_RECHECK_MS : ADMISSIONS_PER_HOST.everyMs);
    setAside(key);
  }

  function setAside(key: string): void {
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
      if (decision.kind !== "admit" || !(await answers.admit(request, decision.admitted.host))) sorting.add(key);
    }),
  );

  const refusing = ctx.queue(
    "refusals",
    2,
    deciding(async (key, request, decision) => {
      if (decision.kind === "refuse") await answers.refuse(request, decision.refusal, decision.applicant);
      else sorting.add(key);
    }),
  );

  const deleting = ctx.queue("request-deletions", 64, async (key) => {
    const request = caches.requests.get(key);
    if (request !== undefined) await kube.delete(JOIN_REQUESTS, request.metadata);
  });

  caches.requests.onChange((before, after) => {
    if (after !== undefined) {
      const key = keyOf(after.metadata);
      if (isAdmitted(after)) refused.delete(key);
      else sorting.add(key);
      deleting.addAfter(key, isAdmitted(after) ? ADMITTED_LIFETIME_MS : REFUSED_LIFETIME_MS);
    } else if (before !== undefined) {
      const key = keyOf(before.metadata);
      for (const keys of [refused, evicted]) keys.delete(key);
      for (const queue of [sorting, admitting, refusing, deleting]) queue.forget(key);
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
  });
  caches.nodes.onChange((before, after) => (!before || !after) && reconsiderName((after ?? before)?.metadata.name));
  caches.machines.onChange((before, after) => after === undefined && reconsiderName(before?.metadata.name));
  caches.onRetirement(reconsiderName);
  caches.onPolicyChange(reconsiderAll);
  ctx.guard.onEnforced(reconsiderAll);
}

function isAdmitted(request: JoinRequest): boolean {
  return findCondition(request, CONDITIONS.admitted)?.status === "True";
}
