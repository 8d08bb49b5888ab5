import type { JoinRequest } from "../api/join-request.ts";
import { MACHINE_NAMESPACE, NAMESPACE, POLICIES, POLICY_PROBE_NAME } from "../api/names.ts";
import { type KubeObject, timestamp } from "../api/objects.ts";
import { JOIN_REQUESTS, MACHINES, type Resource } from "../api/resources.ts";
import { hasStatus } from "../kube/api-error.ts";
import type { Kube } from "../kube/client.ts";

/** Makes a forbidden dry run against each policy that guards admission, and names those that let it through. */
export async function unenforcedPolicies(kube: Kube): Promise<string[]> {
  async function probe<T extends KubeObject>(policy: string, resource: Resource<T>, object: T): Promise<string[]> {
    try {
      await kube.create(resource, object, { dryRun: true });
    } catch (error) {
      if (!hasStatus(error, 403, 404, 409, 422)) throw error;
      if (error.message.includes(`ValidatingAdmissionPolicy '${policy}'`)) return [];
    }
    return [policy];
  }
  const name = POLICY_PROBE_NAME;
  const forged = { metadata: { name, namespace: NAMESPACE }, spec: { requester: "somebody else", request: "" } };
  const found = await Promise.all([
    probe(POLICIES.joinRequests, JOIN_REQUESTS, forged),
    probe(POLICIES.machines, MACHINES, { metadata: { name, namespace: MACHINE_NAMESPACE } }),
  ]);
  return found.flat();
}

/** A policy takes about this long to start or stop being enforced, so a fresher answer would be no truer. */
const TRUSTED_FOR_MS = 1000;

/** Knows whether the admission policies are enforced, and since when. */
export class PolicyGuard {
  readonly #kube: Kube;
  readonly #listeners: (() => void)[] = [];
  #last: { at: number; enforced: Promise<boolean> } | undefined;
  #enforcedSince: string | undefined;

  constructor(kube: Kube) {
    this.#kube = kube;
  }

  /** By the last probe. */
  get enforced(): boolean {
    return this.#enforcedSince !== undefined;
  }

  onEnforced(listener: () => void): void {
    this.#listeners.push(listener);
  }

  /** Probes, unless that has just been done. */
  check(): Promise<boolean> {
    if (this.#last === undefined || performance.now() - this.#last.at > TRUSTED_FOR_MS) {
      this.#last = { at: performance.now(), enforced: this.#probe() };
    }
    return this.#last.enforced;
  }

  /** Whether the policy was seen to hold before this request was filed, so that its `spec.requester` is true. */
  covers(request: JoinRequest): boolean {
    return this.#enforcedSince !== undefined && (request.metadata.creationTimestamp ?? "") > this.#enforcedSince;
  }

  async #probe(): Promise<boolean> {
    if ((await unenforcedPolicies(this.#kube)).length > 0) {
      this.#enforcedSince = undefined;
    } else if (this.#enforcedSince === undefined) {
      this.#enforcedSince = timestamp(this.#kube.transport.serverNow());
      for (const listener of this.#listeners) listener();
    }
    return this.enforced;
  }
}
