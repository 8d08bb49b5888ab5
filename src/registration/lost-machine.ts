/** What a deleted Machine held, so that it comes back without waiting for the host and its Node loses nothing. */
import type { Host, MachineTemplate } from "../api/host.ts";
import { ANNOTATIONS } from "../api/names.ts";
import type { Machine } from "../api/objects.ts";
import type { Fleet } from "../fleet/fleet.ts";
import { unexplained } from "./node/node-plan.ts";

/** `deleted` is the Machine as it was, if that is known. Otherwise the Host's status and the Node tell. */
export function lostMachine(host: Host, deleted: Machine | undefined, fleet: Fleet): MachineTemplate {
  if (deleted !== undefined) {
    // A cache keeps some annotations without their values.
    const annotations = Object.entries(deleted.metadata.annotations ?? {}).filter(([, value]) => value !== "");
    return { labels: deleted.metadata.labels, annotations: Object.fromEntries(annotations), spec: deleted.spec };
  }
  const { nodeName, node } = fleet.records(host.metadata.name);
  const { addresses = [], mtu } = host.status ?? {};
  const claim = nodeName !== undefined && {
    [ANNOTATIONS.internalIP]: addresses.join(","),
    [ANNOTATIONS.hostname]: nodeName,
    ...(mtu !== undefined && { [ANNOTATIONS.mtu]: String(mtu) }),
  };
  const blank = { metadata: { name: host.metadata.name, namespace: fleet.machineKind.namespace } };
  const { labels, annotations, taints } = (node && unexplained(node, blank, fleet)) ?? {};
  return { annotations: claim || {}, spec: { metadata: { labels, annotations }, taints: taints && [...taints] } };
}
