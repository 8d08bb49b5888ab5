import { type MachineKind, OPENSHIFT_MACHINES } from "./machine-kind.ts";
import type { Infrastructure } from "./objects.ts";

export const SUPPORTED_PLATFORMS: readonly string[] = ["None", "External", "BareMetal"];

/** A cluster with no Infrastructure is plain Kubernetes, and has no platform. */
export function platformOf(infrastructure: Infrastructure | undefined): string | undefined {
  return infrastructure?.status?.platformStatus?.type || infrastructure?.status?.platform || undefined;
}

/** Everywhere else a machine controller owns the Machines, and would fail or provision the ones that Rollcall makes. */
export function mayUseOpenShiftMachines(platform: string | undefined): boolean {
  return platform === undefined || platform === "None" || platform === "External";
}

/** Says why Rollcall does not run on this platform, or not with this kind of Machine. */
export function platformProblem(platform: string | undefined, machines?: MachineKind): string | undefined {
  if (platform !== undefined && !SUPPORTED_PLATFORMS.includes(platform)) {
    return `platform ${platform} is not supported: Rollcall needs one of ${SUPPORTED_PLATFORMS.join(", ")}`;
  }
  if (machines !== OPENSHIFT_MACHINES || mayUseOpenShiftMachines(platform)) return undefined;
  return `on platform ${platform} the Machines are Metal3's: run "rollcall install", or render with --machine-kind HostMachine`;
}
