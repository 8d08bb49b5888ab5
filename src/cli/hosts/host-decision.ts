import { HOSTS, type HostSpec } from "../../api/host.ts";
import { isReady, type Node } from "../../api/objects.ts";
import type { Found } from "../../diagnosis/read/host-lookup.ts";
import { pinOf } from "../../host/pin.ts";
import { hasStatus } from "../../kube/api-error.ts";
import type { Kube } from "../../kube/client.ts";
import { mergePatch } from "../../kube/merge-patch.ts";

export const REVOCATION_LIMIT =
  "Kubernetes cannot revoke a kubelet certificate: until the old host is wiped, it can register its Node again.";

/** Otherwise it is only listed, and holds no key or certificate that the operator need think of. */
export function hasJoined({ host, machine, node }: Found): boolean {
  return (pinOf(host) ?? machine ?? node) !== undefined;
}

export const ETCD_POINTER = [
  "This is a control-plane node, and Rollcall does not touch etcd membership. Remove its member first, as",
  '"Replacing an unhealthy etcd member" in the OpenShift documentation describes.',
];

export function refuseReadyNode(node: Node | undefined, force: boolean | undefined): void {
  if (!isReady(node) || force) return;
  throw new Error(`Node ${node?.metadata.name} is Ready: drain it and power it off first, or pass --force`);
}

/** Records a decision, provided that nobody else has made one since we looked. Makes the Host if there is none. */
export async function recordDecision(
  kube: Kube,
  { name, host }: Pick<Found, "name" | "host">,
  spec: HostSpec,
): Promise<void> {
  if (host === undefined) {
    await kube.create(HOSTS, { metadata: { name }, spec });
    return;
  }
  // The controller may have written the status while the operator read the plan, and that is no conflict.
  const live = await kube.get(HOSTS, { name });
  const isAsSeen =
    live?.metadata.generation === host.metadata.generation &&
    live?.status?.keyFingerprint === host.status?.keyFingerprint;
  if (live === undefined || !isAsSeen) throw new Error(`Host ${name} changed meanwhile: run the command again`);
  const patch = mergePatch(live.spec, spec);
  if (patch === undefined) return;
  await kube.patch(HOSTS, live.metadata, { spec: patch }).catch((error: unknown) => {
    if (!hasStatus(error, 409)) throw error;
    return recordDecision(kube, { name, host }, spec);
  });
}
