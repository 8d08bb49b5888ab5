import type { Infrastructure } from "./objects.ts";

/** Everywhere else a machine controller owns the Machines, and would fail or provision the ones that Rollcall makes. */
export const SUPPORTED_PLATFORMS: readonly string[] = ["None", "External"];

/** Says why Rollcall does not run on this cluster. A cluster with no Infrastructure is plain Kubernetes, and is fine. */
export function platformProblem(infrastructure: Infrastructure | undefined): string | undefined {
  const platform = infrastructure?.status?.platformStatus?.type || infrastructure?.status?.platform;
  if (!platform || SUPPORTED_PLATFORMS.includes(platform)) return undefined;
  return `platform ${platform} is not supported: Rollcall needs ${SUPPORTED_PLATFORMS.join(" or ")}`;
}
