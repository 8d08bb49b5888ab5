/** Emptying a Node as `oc adm drain --ignore-daemonsets --delete-emptydir-data` does. */
import pMap from "p-map";
import { isReady, type Node } from "../api/objects.ts";
import { NODES } from "../api/resources.ts";
import { hasStatus } from "../kube/api-error.ts";
import { type Kube, pathOf } from "../kube/client.ts";
import { keyOf } from "../kube/store.ts";
import { sleep } from "../runtime/backoff.ts";
import { someOf } from "../text/lists.ts";
import type { Preparation } from "./operation.ts";
import { type Pod, PODS, podsOn } from "./pods.ts";

const RETRY_EVERY_MS = 1000;

export function drain(timeoutMs: number): Preparation {
  return {
    step: ({ node }) => node && `cordon Node ${node.metadata.name} and evict its pods, which lose their emptyDir data`,
    obstacle: async (kube, { node }) => node && checkUnmanaged(kube.withCachedLists(), node),
    run: async (kube, { node }) => node && drainNode(kube, node, timeoutMs),
  };
}

async function checkUnmanaged(kube: Kube, { metadata: { name } }: Node): Promise<Error | undefined> {
  const unmanaged = (await podsOn(kube, name)).filter((pod) => mustLeave(pod) && isRunning(pod) && !isManaged(pod));
  if (unmanaged.length === 0) return undefined;
  return new Error(
    `cannot drain ${name}: no controller would start ${titlesOf(unmanaged)} again, so delete those pods first`,
  );
}

async function drainNode(kube: Kube, node: Node, timeoutMs: number): Promise<void> {
  const { name } = node.metadata;
  const obstacle = await checkUnmanaged(kube, node);
  if (obstacle !== undefined) throw obstacle;
  await kube.patch(NODES, { name }, { spec: { unschedulable: true } });
  // A pod that tolerates the cordon may come back under a new UID, and is then left alone.
  const first = new Set((await podsOn(kube, name)).filter(mustLeave).map(({ metadata }) => metadata.uid));
  for (const until = performance.now() + timeoutMs; ; await sleep(RETRY_EVERY_MS)) {
    // A kubelet that is down never confirms that a pod has ended.
    const isGone = (pod: Pod) => !isReady(node) && pod.metadata.deletionTimestamp !== undefined;
    const left = (await podsOn(kube, name)).filter((pod) => first.has(pod.metadata.uid) && !isGone(pod));
    if (left.length === 0) return;
    const due = left.filter(({ metadata }) => metadata.deletionTimestamp === undefined);
    const refusals = await pMap(due, (pod) => evict(kube, pod), { concurrency: 8 });
    if (performance.now() < until) continue;
    const cause = refusals.find((refusal) => refusal !== undefined) ?? "they have not ended";
    throw new Error(`cannot drain ${name}, which stays cordoned: ${titlesOf(left)} would not leave: ${cause}`);
  }
}

function controllerOf({ metadata }: Pod): string | undefined {
  return metadata.ownerReferences?.find(({ controller }) => controller)?.kind;
}

/** OpenShift's operators keep an ownerless guard pod on each master, so that a disruption budget covers its static pods. */
function isManaged(pod: Pod): boolean {
  const { namespace = "", labels } = pod.metadata;
  return controllerOf(pod) !== undefined || (namespace.startsWith("openshift-") && labels?.["app"] === "guard");
}

function mustLeave(pod: Pod): boolean {
  return controllerOf(pod) !== "DaemonSet" && pod.metadata.annotations?.["kubernetes.io/config.mirror"] === undefined;
}

function isRunning({ status }: Pod): boolean {
  return status?.phase !== "Succeeded" && status?.phase !== "Failed";
}

function titlesOf(pods: readonly Pod[]): string {
  return someOf(pods.map(({ metadata }) => keyOf(metadata)));
}

/** Resolves with the API server's words if a disruption budget forbids it for now. */
async function evict(kube: Kube, { metadata: { name, namespace, uid } }: Pod): Promise<string | undefined> {
  const body = {
    apiVersion: "policy/v1",
    kind: "Eviction",
    metadata: { name, namespace },
    deleteOptions: { preconditions: { uid } },
  };
  try {
    // With a time limit of its own, the call is not repeated by the transport.
    await kube.transport.json({
      method: "POST",
      path: pathOf(PODS, { name, namespace }, "eviction"),
      body,
      timeoutMs: 30_000,
    });
    return undefined;
  } catch (error) {
    if (!hasStatus(error, 404, 409, 429)) throw error;
    return error.status === 429 ? error.message : undefined;
  }
}
