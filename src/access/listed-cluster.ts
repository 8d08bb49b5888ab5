/** A cluster as its inventory promises it, for the balancer that must be there before the cluster is. */
import type { Host } from "../api/host.ts";
import { InputError } from "../api/input-error.ts";
import type { Machine, Node } from "../api/objects.ts";
import { listedAddresses } from "../host/claims.ts";
import { mayBeMaster } from "../host/role.ts";
import type { Cluster } from "./external-balancer.ts";

export function listedCluster(listed: readonly Host[]): Cluster {
  const members = listed.filter(({ spec }) => spec?.role !== "Bastion");
  if (!members.some((host) => listedAddresses(host).length > 0)) {
    throw new InputError('the inventory gives no host an address: add the column "addresses"');
  }
  // With no workers, the installer lets the masters run the routers.
  const isCompact = members.every((host) => mayBeMaster(host, nodeOf(host, false)));
  return {
    hosts: members.map((host) => ({ ...host, status: { nodeName: host.metadata.name } })),
    machines: new Map(members.map((host) => [host.metadata.name, machineOf(host)])),
    nodes: members.map((host) => nodeOf(host, isCompact)),
    pools: [],
  };
}

function machineOf(host: Host): Machine {
  const addresses = listedAddresses(host).map((address) => ({ type: "InternalIP", address }));
  return { metadata: host.metadata, status: { addresses } };
}

function nodeOf({ metadata: { name }, spec }: Host, isCompact: boolean): Node {
  const labels = {
    ...spec?.nodeLabels,
    ...(spec?.role === "ControlPlane" && { "node-role.kubernetes.io/control-plane": "" }),
    ...(isCompact && { "node-role.kubernetes.io/worker": "" }),
  };
  return { metadata: { name, labels } };
}
