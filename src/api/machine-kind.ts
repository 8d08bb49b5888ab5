/** Where a cluster keeps its Machines. The rest of Rollcall is given one of these, and names no kind or namespace. */
import { API_VERSION, HOSTS_NAMESPACE } from "./names.ts";
import type { Machine } from "./objects.ts";
import { namespaced, type Resource } from "./resources.ts";

export interface MachineKind extends Resource<Machine> {
  /** Holds each Host's Machine, and the Role that gives the host its rights to that Machine. */
  readonly namespace: string;
}

export const OPENSHIFT_MACHINES: MachineKind = {
  ...namespaced<Machine>("machine.openshift.io/v1beta1", "Machine"),
  namespace: "openshift-machine-api",
};

/** In the hosts' own namespace, so that their Roles lie apart from the controller's. */
export const HOST_MACHINES: MachineKind = {
  ...namespaced<Machine>(API_VERSION, "HostMachine"),
  namespace: HOSTS_NAMESPACE,
};

export function machineKindNamed(text: string): MachineKind | undefined {
  return [OPENSHIFT_MACHINES, HOST_MACHINES].find(({ kind }) => kind.toLowerCase() === text.toLowerCase());
}

/** Such as "oc -n openshift-machine-api edit machine NAME". */
export function machineCommand({ namespace, kind }: MachineKind, verb: string): string {
  return `oc -n ${namespace} ${verb} ${kind.toLowerCase()} NAME`;
}
