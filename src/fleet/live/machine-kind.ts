import { HOST_MACHINES, type MachineKind, OPENSHIFT_MACHINES } from "../../api/machine-kind.ts";
import type { Machine } from "../../api/objects.ts";
import type { Kube } from "../../kube/client.ts";
import { servesKind } from "../../kube/discovery.ts";

/** The kind of Machine that Rollcall was installed with in this cluster. Our own CRD is the record of that. */
export async function machineKindOf(kube: Kube): Promise<MachineKind> {
  return (await servesKind(kube, HOST_MACHINES.apiVersion, HOST_MACHINES.kind)) ? HOST_MACHINES : OPENSHIFT_MACHINES;
}

/** The Machines in the namespace in which hosts have theirs. */
export async function listHostMachines(kube: Kube): Promise<Machine[]> {
  const kind = await machineKindOf(kube);
  return kube.list(kind, { namespace: kind.namespace });
}
