/** Keeps the lists of the policy `rollcall-revoked` true, and deletes the Nodes of the names that it revokes. */
import { isDeepStrictEqual } from "node:util";
import { ANNOTATIONS, POLICIES } from "../../api/names.ts";
import type { KubeObject } from "../../api/objects.ts";
import { refuse } from "../../api/refusal.ts";
import { NODES } from "../../api/resources.ts";
import { ADMISSION_POLICIES, readRevocations, revocationVariables } from "../../api/revocation.ts";
import { recordHistory } from "../../history/record.ts";
import { cutOffNodeNames } from "../../host/cut-off.ts";
import { ownerOf } from "../../host/names.ts";
import { isStillRevoked, planRevocations } from "../../registration/revocation.ts";
import type { Context } from "../shared/context.ts";
import { annotateMachine } from "./host-machine.ts";

/** Every API server enforces a change within about a second. A Node that is deleted sooner could be registered again. */
const ENFORCED_AFTER_MS = 2000;
/** The dates in the lists move, and run out. */
const LOOK_EVERY_MS = 30_000;
/** A fleet's worth of decisions gets one write. */
const SETTLE_MS = 50;
const KEY = "policy";

export function reconcileRevocations(ctx: Context): void {
  const { caches, fleet, kube, metrics, recorder } = ctx;
  /** When this controller first saw each name revoked. */
  let revokedAt = new Map<string, number>();
  let cutOffNames = new Set<string>();

  const lists = ctx.queue("revocations", 1, async () => {
    const policy = caches.revocations.get(POLICIES.revoked);
    cutOffNames = new Set(fleet.namesEverCutOff());
    if (policy === undefined) return revokedAt.clear();
    if (cutOffNames.size > 0) lists.addAfter(KEY, LOOK_EVERY_MS);
    const plan = planRevocations(fleet, readRevocations(policy), kube.transport.serverNow());

    // The Machines come first: a CSR goes within the hour, and the policy may be emptied at any time.
    for (const [name, certificates] of plan.certificates) {
      const text = certificates.length > 0 ? JSON.stringify(certificates) : null;
      await ctx.hostLock.run(name, () =>
        annotateMachine(ctx, fleet.machine(name), { [ANNOTATIONS.certificates]: text }),
      );
    }
    const variables = revocationVariables(plan.lists);
    if (!isDeepStrictEqual(variables, policy.spec?.variables)) {
      caches.revocations.remember(await kube.patch(ADMISSION_POLICIES, policy.metadata, { spec: { variables } }));
    }

    const earlier = revokedAt;
    revokedAt = new Map(plan.lists.revoked.map((name) => [name, earlier.get(name) ?? performance.now()]));
    for (const name of revokedAt.keys()) if (!earlier.has(name)) nodes.add(name);
    metrics.notCutOff.set(plan.leftOut.size);
    for (const [name, cause] of plan.leftOut) {
      const subject = { resource: ADMISSION_POLICIES, metadata: policy.metadata };
      recorder.refusal(
        subject,
        refuse("NotCutOff", `${name} is left out of the policy that cuts nodes off, since ${cause}`),
        name,
      );
    }
  });

  const nodes = ctx.queue("revoked-nodes", 8, async (name) => {
    const [node, at] = [fleet.node(name), revokedAt.get(name)];
    if (node === undefined || at === undefined) return;
    const waitMs = at + ENFORCED_AFTER_MS - performance.now();
    if (waitMs > 0) return nodes.addAfter(name, waitMs);
    // The name may have been let back in since the lists were made.
    if (!isStillRevoked(name, fleet, kube.transport.serverNow())) return;
    const detail = `deleted Node ${name}, whose certificates may write nothing`;
    await recordHistory(kube, { host: ownerOf(name, fleet), action: "CutOff", detail, once: node.metadata.uid });
    if (await kube.delete(NODES, node.metadata))
      recorder.action({ resource: NODES, metadata: node.metadata }, "NodeDeleted", detail);
  });

  const look = () => lists.addAfter(KEY, SETTLE_MS);
  const concerns = (name = "") => cutOffNames.has(name) || cutOffNames.has(fleet.records(name).nodeName ?? "");
  const onChange = <T extends KubeObject>(isCutOff: (object: T | undefined) => boolean) => {
    return (before?: T, after?: T) => {
      const isNewName = fleet.policy.lockNodes && (before === undefined || after === undefined);
      if (isNewName || isCutOff(after) || (cutOffNames.size > 0 && concerns((after ?? before)?.metadata.name))) look();
    };
  };
  caches.hosts.onChange(onChange((host) => cutOffNodeNames(host, undefined).length > 0));
  caches.machines.onChange(onChange((machine) => cutOffNodeNames(undefined, machine).length > 0));
  caches.nodes.onChange(onChange(() => false));
  caches.nodes.onChange((_, after) => after && revokedAt.has(after.metadata.name) && nodes.add(after.metadata.name));
  caches.csrs.onChange((_, after) => cutOffNames.has(after?.certifiedNode ?? "") && look());
  caches.revocations.onChange(look);
  caches.onRetirement(look);
  caches.onPolicyChange(look);
}
