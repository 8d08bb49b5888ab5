import { type Condition, timestamp } from "./objects.ts";

export const CONDITIONS = {
  /** On a JoinRequest: the controller's answer. */
  admitted: "Admitted",
  /** On a Machine and its Host, only while the claim in the annotations is refused. */
  addressesValid: "AddressesValid",
  /** On a Machine: its message lists the address types that Rollcall put into the status, and so may take out. */
  addressesPromoted: "AddressesPromoted",
  /** On a Machine, only while a Node that looks like its own is refused. */
  nodeLinked: "NodeLinked",
  /** On a Host: true once its Node is linked and has a serving certificate; else the step that is missing. */
  joined: "Joined",
  /** On a Host, only while one of its labels or taints is invalid, or overridden by its Machine's spec. */
  labelsApplied: "LabelsApplied",
  /** On a Host, only while a second key has presented its proof and no operator has decided between them. */
  identityContested: "IdentityContested",
} as const;

export interface Observation {
  readonly ok: boolean;
  readonly reason: string;
  readonly message: string;
  readonly observedGeneration?: number | undefined;
}

export function findCondition(
  object: { status?: { conditions?: readonly Condition[] | undefined } | undefined } | undefined,
  type: string,
): Condition | undefined {
  return object?.status?.conditions?.find((condition) => condition.type === type);
}

/**
 * Sets the conditions of the given types, removes those given as `undefined`, and keeps everybody else's.
 * A transition time moves only with the status, so the same observations give an equal list.
 */
export function withConditions(
  current: readonly Condition[] | undefined,
  observations: Readonly<Record<string, Observation | undefined>>,
  now: Date,
): Condition[] {
  const byType = new Map(current?.map((condition) => [condition.type, condition]));
  for (const [type, observation] of Object.entries(observations)) {
    if (observation === undefined) {
      byType.delete(type);
      continue;
    }
    const { ok, reason, message, observedGeneration } = observation;
    const status = ok ? "True" : "False";
    const before = byType.get(type);
    const lastTransitionTime = before?.status === status ? before.lastTransitionTime : timestamp(now);
    const generation = observedGeneration === undefined ? {} : { observedGeneration };
    byType.set(type, { type, status, reason, message, lastTransitionTime, ...generation });
  }
  return [...byType.values()];
}
