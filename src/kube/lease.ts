import { jitter, sleep } from "../runtime/backoff.ts";
import type { Log } from "../runtime/log.ts";
import { describeError } from "../runtime/text.ts";
import { hasStatus, ignoring } from "./api-error.ts";
import type { Kube, Ref, Resource } from "./client.ts";

interface LeaseObject {
  metadata: Ref;
  spec?: {
    holderIdentity?: string | undefined;
    leaseDurationSeconds?: number | undefined;
    acquireTime?: string | undefined;
    renewTime?: string | undefined;
    leaseTransitions?: number | undefined;
  };
}

const LEASES: Resource<LeaseObject> = {
  apiVersion: "coordination.k8s.io/v1",
  kind: "Lease",
  plural: "leases",
  namespaced: true,
};

const DURATION_SECONDS = 15;
/** A leader stops writing this long after its last renewal began, well before anyone else may take over. */
const RENEW_DEADLINE_MS = 10_000;
const RENEW_EVERY_MS = 2500;
const RETRY_EVERY_MS = 800;
const REQUEST = { timeoutMs: 3000 };

export interface ElectionOptions {
  readonly kube: Kube;
  readonly lease: Ref;
  readonly identity: string;
  readonly log: Log;
  /** A replica that cannot work leaves the lease to one that can. */
  readonly isFit: () => boolean;
  readonly onChange: () => void;
}

/** Leader election on a Lease. It compares no clocks: a lease has lapsed once we have seen it stand still. */
export class Election {
  readonly #options: ElectionOptions;
  /** The Lease as we last wrote it. */
  #held: LeaseObject | undefined;
  /** When the last renewal that succeeded began, by both clocks. */
  #renewed: { monotonic: number; wall: number } | undefined;
  /** Whether the Lease may name us, as it may after a write that had no answer. */
  #mayHold = false;
  #seen = { version: "", at: 0 };

  constructor(options: ElectionOptions) {
    this.#options = options;
  }

  /**
   * Asks the clocks each time, so that a process that was frozen past its lease does not write when it wakes. The
   * monotonic one alone would not do: it stands still while a workstation sleeps.
   */
  get leading(): boolean {
    if (this.#renewed === undefined) return false;
    return Math.max(performance.now() - this.#renewed.monotonic, Date.now() - this.#renewed.wall) < RENEW_DEADLINE_MS;
  }

  /** Campaigns and renews until the signal aborts, then hands the lease back. Never rejects. */
  async run(signal: AbortSignal): Promise<void> {
    const { log, identity, isFit, onChange } = this.#options;
    let led = false;
    let lastProblem = "";
    while (!signal.aborted) {
      try {
        await (isFit() ? this.#claim() : this.#release());
        lastProblem = "";
      } catch (error) {
        const problem = describeError(error);
        if (!hasStatus(error, 409) && problem !== lastProblem) log.warn("cannot take the lease", { error: problem });
        lastProblem = problem;
      }
      if (this.leading !== led) log.info(this.leading ? "became leader" : "lost the lease", { identity });
      led = this.leading;
      onChange();
      await sleep(jitter(this.#held ? RENEW_EVERY_MS : RETRY_EVERY_MS), signal);
    }
    await this.#release().catch((error: unknown) =>
      log.warn("cannot hand back the lease", { error: describeError(error) }),
    );
  }

  async #claim(): Promise<void> {
    const { kube, lease } = this.#options;
    const held = this.#held;
    this.#held = undefined;
    // A conflict may mean that another replica has taken over, and we must know that at once.
    if (held !== undefined) await this.#take(held).catch(ignoring(404, 409));
    if (this.#held === undefined) await this.#take(await kube.get(LEASES, lease, REQUEST));
  }

  async #take(current: LeaseObject | undefined): Promise<void> {
    const { kube, lease, identity } = this.#options;
    const began = { monotonic: performance.now(), wall: Date.now() };
    const ours = current?.spec?.holderIdentity === identity;
    if (!ours) this.#renewed = undefined;
    this.#mayHold = current === undefined || ours || this.#isFree(current);
    if (!this.#mayHold) return;

    // A Lease's times are MicroTime, which must have exactly six digits after the point.
    const now = new Date().toISOString().replace("Z", "000Z");
    const taken = { acquireTime: now, leaseTransitions: (current?.spec?.leaseTransitions ?? -1) + 1 };
    const term = { holderIdentity: identity, leaseDurationSeconds: DURATION_SECONDS, renewTime: now };
    const next = { metadata: current?.metadata ?? lease, spec: { ...(ours ? current?.spec : taken), ...term } };
    this.#held = await (current ? kube.update(LEASES, next, REQUEST) : kube.create(LEASES, next, REQUEST));
    this.#renewed = began;
  }

  #isFree({ metadata: { resourceVersion = "" }, spec }: LeaseObject): boolean {
    // After a restore of etcd, a resourceVersion can come round again.
    const version = `${resourceVersion} ${spec?.renewTime}`;
    if (version !== this.#seen.version) this.#seen = { version, at: performance.now() };
    const durationMs = (spec?.leaseDurationSeconds ?? DURATION_SECONDS) * 1000;
    return !spec?.holderIdentity || performance.now() - this.#seen.at > durationMs;
  }

  async #release(): Promise<void> {
    const { kube, lease, identity } = this.#options;
    const held = this.#held;
    this.#held = this.#renewed = undefined;
    const current = held ?? (this.#mayHold ? await kube.get(LEASES, lease, REQUEST) : undefined);
    if (current?.spec?.holderIdentity === identity) {
      await kube.update(LEASES, { ...current, spec: { ...current.spec, holderIdentity: "" } }, REQUEST);
    }
    this.#mayHold = false;
  }
}
