import { type MachineKind, OPENSHIFT_MACHINES } from "../../api/machine-kind.ts";
import type { Machine } from "../../api/objects.ts";
import type { Kube } from "../../kube/client.ts";

/** The kind of Machine that Rollcall was installed with in this cluster. */
export async function machineKindOf(_kube: Kube): Promise<MachineKind> {
  return OPENSHIFT_MACHINES;
}

/** The Machines in the namespace in which hosts have theirs. */
export async function listHostMachines(kube: Kube): Promise<Machine[]> {
  const kind = await machineKindOf(kube);
  return kube.list(kind, { namespace: kind.namespace });
}
