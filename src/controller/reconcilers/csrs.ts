/** Approves kubelet's certificates for admitted hosts. */
import { APPROVAL_REASONS, isPending } from "../../api/csr.ts";
import { HOSTS } from "../../api/host.ts";
import { HOST_USER_PREFIX, nameAfter, NODE_USER_PREFIX } from "../../api/names.ts";
import { type Csr, timestamp } from "../../api/objects.ts";
import { CSRS } from "../../api/resources.ts";
import { contentOf } from "../../fleet/live/csr-content.ts";
import { pinOf } from "../../host/state.ts";
import { ignoring } from "../../kube/api-error.ts";
import type { Kube } from "../../kube/client.ts";
import { judgeCsr } from "../../registration/csr/approve.ts";
import { Throttle } from "../../runtime/throttle.ts";
import type { Context } from "../shared/context.ts";
import { writeHostStatus } from "../shared/writes.ts";

/** A host or a kubelet that files CSRs in a loop gets no more of our writes than this. */
const VERDICTS_PER_REQUESTER = { burst: 20, everyMs: 1000 };

/** Conditional, so that it cannot land on another CSR of the same name, or beside somebody else's verdict. */
export function concludeCsr(
  kube: Kube,
  csr: Csr,
  type: "Approved" | "Denied",
  reason: string,
  message: string,
): Promise<Csr> {
  const condition = { type, status: "True", reason, message, lastUpdateTime: timestamp(new Date()) };
  return kube.patch(CSRS, csr.metadata, { status: { conditions: [condition] } }, { subresource: "approval" });
}

export function reconcileCsrs(ctx: Context): void {
  const { caches, fleet, hostLock } = ctx;
  const throttle = new Throttle(VERDICTS_PER_REQUESTER);
  const queue = ctx.queue("csrs", 16, async (name) => {
    const { username: user, uid } = caches.csrs.get(name)?.spec ?? {};
    const mayConclude = () => {
      // The accounts of a host and of its replacement have one name, and must not have one allowance.
      if (throttle.take(`${user} ${uid}`)) return true;
      queue.addAfter(name, VERDICTS_PER_REQUESTER.everyMs);
      return false;
    };
    const account = nameAfter(HOST_USER_PREFIX, user);
    const work = () => decide(ctx, name, mayConclude);
    await (account === undefined ? work() : hostLock.run(account, work));
  });
  const addPending = (csrs: Iterable<Csr>) => {
    for (const csr of csrs) if (isPending(csr)) queue.add(csr.metadata.name);
  };
  const addForHost = (name = "") => {
    addPending(fleet.csrsBy(HOST_USER_PREFIX + name));
    addPending(fleet.csrsBy(NODE_USER_PREFIX + (pinOf(fleet.state(name))?.nodeName ?? name)));
  };
  caches.csrs.onChange((before, after) => (after ? addPending([after]) : queue.forget(before?.metadata.name ?? "")));
  for (const cache of [caches.hosts, caches.machines]) cache.onChange((_, after) => addForHost(after?.metadata.name));
  caches.onRetirement(addForHost);
  caches.onForeignChange((name) => addPending(fleet.csrsBy(NODE_USER_PREFIX + name)));
  caches.onPolicyChange(() => addPending(caches.csrs.values()));
}

async function decide(ctx: Context, name: string, mayConclude: () => boolean): Promise<void> {
  const { kube, caches, fleet, recorder } = ctx;
  const csr = caches.csrs.get(name);
  const verdict = csr && judgeCsr(csr, contentOf, fleet);
  if (csr === undefined || verdict === undefined || verdict.action === "leave") return;
  if (verdict.action !== "hold" && !mayConclude()) return;
  const subject = { resource: CSRS, metadata: csr.metadata };
  const conclude = async (type: "Approved" | "Denied", reason: string, message: string) => {
    const written = await concludeCsr(kube, csr, type, reason, message).catch(ignoring(404));
    return written && caches.csrs.remember(written);
  };

  if (verdict.action === "hold") {
    recorder.refusal({ resource: HOSTS, metadata: verdict.host.metadata }, verdict.refusal);
  } else if (verdict.action === "deny") {
    await conclude("Denied", verdict.refusal.reason, verdict.refusal.message);
    recorder.refusal(subject, verdict.refusal, csr.spec.username);
  } else {
    const { host, nodeName, evidence } = verdict;
    ctx.backgroundWrites.slowDown();
    // The name is pinned first, so that no host ever holds certificates for two.
    await writeHostStatus(ctx, host, { ...host.status, nodeName });
    if (await conclude("Approved", APPROVAL_REASONS.controller, evidence)) {
      recorder.note(subject, "Approved", evidence, { signer: csr.spec.signerName });
    }
  }
}
