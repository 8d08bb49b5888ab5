import { GROUP } from "../../api/names.ts";
import { POOL_LABEL } from "./disruption-policy.ts";
import type { Manifest } from "./manifest.ts";

/** On a MachineConfig, from its template: which form of JoinRequest its agent files. */
const PROTOCOL = { annotation: `${GROUP}/agent-protocol`, current: "2" };

/** The pools whose agent the controller refuses with `AgentOutdated`, given Rollcall's MachineConfigs. */
export function outdatedPools(machineConfigs: readonly Manifest[]): string[] {
  return machineConfigs
    .filter(({ metadata }) => metadata.annotations?.[PROTOCOL.annotation] !== PROTOCOL.current)
    .flatMap(({ metadata }) => metadata.labels?.[POOL_LABEL] ?? [])
    .toSorted();
}
