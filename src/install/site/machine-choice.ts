/** Which kind of Machine an installation uses. */
import type { CertificateMode } from "../../api/config.ts";
import { HOST_MACHINES, type MachineKind, OPENSHIFT_MACHINES } from "../../api/machine-kind.ts";
import { mayUseOpenShiftMachines } from "../../api/platform.ts";

export interface MachineApi {
  /** Unset on plain Kubernetes, and where it is not known. */
  readonly platform: string | undefined;
  /** The cluster has, or will have, OpenShift's Machine kind. */
  readonly isServed: boolean;
}

export function machineKindFor({ platform, isServed }: MachineApi): MachineKind {
  return isServed && mayUseOpenShiftMachines(platform) ? OPENSHIFT_MACHINES : HOST_MACHINES;
}

export function approverProblems(machines: MachineKind, certificates: CertificateMode | undefined): string[] {
  if (machines !== HOST_MACHINES || certificates !== "MachineApprover") return [];
  return [
    `--certificates: the stock approver cannot read the ${machines.kind}s that this cluster needs: pass --certificates Rollcall`,
  ];
}

export const OWN_MACHINES_NOTE =
  `Each host gets a ${HOST_MACHINES.kind} in ${HOST_MACHINES.namespace}, since this cluster's Machines are Metal3's or ` +
  "absent. Hosts that Metal3 manages are shown and left alone.";
