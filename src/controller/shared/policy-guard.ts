import type { JoinRequest } from "../../api/join-request.ts";
import type { MachineKind } from "../../api/machine-kind.ts";
import { timestamp } from "../../api/objects.ts";
import { unenforcedPolicies } from "../../fleet/live/policy-probe.ts";
import type { Kube } from "../../kube/client.ts";
import type { Log } from "../../runtime/log.ts";

/** A policy takes about this long to start or stop being enforced, so a fresher answer would be no truer. */
const TRUSTED_FOR_MS = 1000;

/** Knows whether the admission policies are enforced, and since when. */
export class PolicyGuard {
  readonly #kube: Kube;
  readonly #machines: MachineKind;
  readonly #log: Log;
  readonly #listeners: (() => void)[] = [];
  #last: { at: number; enforced: Promise<boolean> } | undefined;
  #enforcedSince: string | undefined;

  constructor(kube: Kube, machines: MachineKind, log: Log) {
    this.#log = log;
    this.#machines = machines;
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
    const unenforced = await unenforcedPolicies(this.#kube, this.#machines);
    if (unenforced.length > 0) {
      if (this.enforced)
        this.#log.warn("an admission policy is off, so no token is issued", { policies: unenforced.join() });
      this.#enforcedSince = undefined;
    } else if (this.#enforcedSince === undefined) {
      this.#enforcedSince = timestamp(this.#kube.transport.serverNow());
      for (const listener of this.#listeners) listener();
    }
    return this.enforced;
  }
}
