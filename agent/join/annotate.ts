/** Writes the host's claim on its own Machine, and waits until the controller has promoted it. */
import { CONDITIONS, findCondition } from "../../src/api/conditions.ts";
import type { Grant } from "../../src/api/enrolment.ts";
import type { MachineKind } from "../../src/api/machine-kind.ts";
import { AGENT_ANNOTATIONS } from "../../src/api/names.ts";
import { addressesOfType, type Machine } from "../../src/api/objects.ts";
import { hasStatus } from "../../src/kube/api-error.ts";
import type { Kube } from "../../src/kube/client.ts";
import { backoffMs, sleep } from "../../src/runtime/backoff.ts";
import type { Facts } from "../discover/facts.ts";
import type { Attempt } from "./attempt.ts";
import { awaitObject } from "./await-object.ts";

/** `null` removes an annotation, and `undefined` leaves it as it is. */
export type Annotations = Partial<Record<keyof typeof AGENT_ANNOTATIONS, string | null | undefined>>;

/** A new RoleBinding takes a moment to reach every API server. */
const NEW_RIGHTS = { firstMs: 20, maxMs: 1000, attempts: 8 };
const OLD_REFUSAL_GRACE_MS = 500;
const SAY_UNPROMOTED_AFTER_MS = 1000;

export async function annotate(
  kube: Kube,
  grant: Pick<Grant, "host" | "machines">,
  values: Annotations,
  signal: AbortSignal,
): Promise<Machine> {
  const entries = Object.entries(AGENT_ANNOTATIONS).map(([name, key]) => [key, values[name as keyof Annotations]]);
  const patch = { metadata: { annotations: Object.fromEntries(entries) as object } };
  for (let failures = 0; ; failures++) {
    try {
      return await kube.patch(grant.machines, { name: grant.host, namespace: grant.machines.namespace }, patch, {
        signal,
      });
    } catch (error) {
      if (!hasStatus(error, 401, 403) || failures === NEW_RIGHTS.attempts) throw error;
      await sleep(backoffMs(failures, NEW_RIGHTS), signal);
    }
  }
}

export function claimOf(facts: Facts, fqdn: string | null | undefined): Annotations {
  return {
    internalIP: facts.addresses.join(","),
    hostname: facts.nodeName,
    internalDNS: fqdn,
    mtu: facts.mtu,
    sshHostKeys: facts.sshHostKeys.join("\n") || null,
  };
}

export async function awaitPromotion(
  { progress, signal }: Attempt,
  kube: Kube,
  machines: MachineKind,
  annotated: Machine,
  facts: Facts,
): Promise<Machine> {
  let current = annotated;
  // A refusal that was there when we wrote may be about the claim before ours, so the controller gets a moment.
  if (findCondition(annotated, CONDITIONS.addressesValid) !== undefined) {
    await sleep(OLD_REFUSAL_GRACE_MS, signal);
    current = (await kube.get(machines, annotated.metadata, { signal })) ?? annotated;
  }
  const waiting = { state: "Waiting", reason: "AwaitingPromotion", message: "the claim has no answer yet" } as const;
  const patience = setTimeout(() => progress.report(waiting), SAY_UNPROMOTED_AFTER_MS);
  const isPromoted = (machine: Machine) => {
    const { reason, message = "" } = findCondition(machine, CONDITIONS.addressesValid) ?? {};
    if (reason !== undefined) {
      clearTimeout(patience);
      progress.report({ state: "Refused", reason, message });
    }
    const promoted = [...addressesOfType(machine, "InternalIP"), ...addressesOfType(machine, "Hostname")];
    // A refusal does not count against what the status has already: a typo in the policy must not stop a renewal.
    return promoted.join() === [...facts.addresses, facts.nodeName].join() ? machine : undefined;
  };
  return awaitObject(kube, machines, current, signal, isPromoted).finally(() => clearTimeout(patience));
}
