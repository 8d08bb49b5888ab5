/** Where a cluster keeps its Machines. The rest of Rollcall is given one of these, and names no kind or namespace. */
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
