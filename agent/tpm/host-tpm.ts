/** The host's TPM, as the rest of the agent sees it: however it behaves, no call fails and none waits for long. */
import type { Challenge } from "../../src/api/join-request.ts";
import type { OpenedChallenge } from "../../src/pki/sign-request.ts";
import { backoffMs, sleep } from "../../src/runtime/backoff.ts";
import { unlessAborted } from "../../src/runtime/deadline.ts";
import type { Log } from "../../src/runtime/log.ts";
import { describeError } from "../../src/runtime/text.ts";
import type { Disk } from "../host/disk.ts";
import { Commands } from "./commands.ts";
import { type Device, openDevice } from "./device.ts";
import { EndorsementKey } from "./endorsement-key.ts";

const DEVICE = "/dev/tpmrm0";
const PATIENCE_MS = 30_000;
const SAY_SLOW_AFTER_MS = 1000;
const RETRY = { firstMs: 4000, maxMs: 10 * 60_000 };
/** Unloading takes a working TPM a few milliseconds. */
const STOP_WITHIN_MS = 500;

export interface Waiter {
  readonly signal?: AbortSignal;
  readonly onSlow?: (message: string) => void;
}

export class HostTpm {
  readonly #path: string;
  readonly #log: Log;
  /** All work queues behind this, so a TPM that is stuck holds one of Node's four I/O threads at most. */
  #queue: Promise<unknown> = Promise.resolve();
  #device: Device | undefined;
  #commands: Commands | undefined;
  #loading: { readonly done: Promise<unknown>; readonly began: number } | undefined;
  #key: EndorsementKey | undefined;
  #wasFound = false;
  #failures = 0;
  #retryAt = 0;
  /** For the banner: the ID, or why there is none. Unset on a host without a TPM. */
  summary: string | undefined;

  constructor(disk: Disk, log: Log) {
    this.#path = disk.path(DEVICE);
    this.#log = log;
  }

  /** The key came after `find` had given up on it, so a new request would do better than the last. */
  get hasArrived(): boolean {
    return this.#key !== undefined && !this.#wasFound;
  }

  /** Begins to load the key, unless that is done or under way, or has only just failed. */
  start(): void {
    if (this.#loading !== undefined || performance.now() < this.#retryAt) return;
    this.#loading = { done: this.#enqueue(() => this.#load()), began: performance.now() };
  }

  /** Gives nothing if there is no usable TPM, or it is slow. The key stays loaded until `release`. */
  async find(waiter: Waiter = {}): Promise<EndorsementKey | undefined> {
    this.start();
    if (this.#loading !== undefined) await this.#await(this.#loading.done, this.#loading.began, waiter);
    this.#wasFound = this.#key !== undefined;
    return this.#key;
  }

  /** Gives nothing if the TPM fails or is slow. It then counts as absent for a while. */
  async open(challenge: Challenge, keyFingerprint: string, waiter: Waiter): Promise<OpenedChallenge | undefined> {
    const key = this.#key;
    if (key === undefined) return undefined;
    const credential = {
      blob: Buffer.from(challenge.blob, "base64url"),
      seed: Buffer.from(challenge.seed, "base64url"),
    };
    const opening = this.#enqueue(async () => {
      const secret = await key.open(credential, keyFingerprint);
      return { secret, expires: challenge.expires, certificate: await key.certificate() };
    });
    const opened = await this.#await(opening, performance.now(), waiter);
    if (opened !== undefined) this.#failures = 0;
    else if (!waiter.signal?.aborted) this.#fail();
    return opened;
  }

  /** Leaves the TPM to its other users. A key that is late stays on its way, for `hasArrived`. */
  release(): void {
    if (this.#wasFound) this.#unload();
  }

  async stop(): Promise<void> {
    this.#unload();
    await within(STOP_WITHIN_MS, this.#queue);
  }

  async #load(): Promise<void> {
    try {
      this.#device = await openDevice(this.#path);
      if (this.#device === undefined) return this.#unload();
      this.#commands = new Commands(this.#device);
      this.#key = await EndorsementKey.load(this.#commands);
      this.summary = this.#key.id;
    } catch (error) {
      this.#fail();
      throw error;
    }
  }

  #fail(): void {
    this.#retryAt = performance.now() + backoffMs(this.#failures++, RETRY);
    this.#unload();
  }

  #unload(): void {
    const key = this.#key;
    [this.#key, this.#loading, this.#wasFound] = [undefined, undefined, false];
    void this.#enqueue(async () => {
      // A load that was under way may have ended since.
      await (key ?? this.#key)?.unload();
      await this.#device?.close();
      this.#device = undefined;
    });
  }

  #enqueue<T>(work: () => Promise<T>): Promise<T | undefined> {
    const done = this.#queue.then(work).catch((error: unknown) => this.#complain(describeError(error)));
    this.#queue = done;
    return done;
  }

  async #await<T>(work: Promise<T>, began: number, { signal, onSlow }: Waiter): Promise<T | undefined> {
    const boxed = work.then((value) => ({ value }));
    const until = (ms: number) => within(began + ms - performance.now(), boxed, signal);
    const silence = () => `the TPM has not answered ${this.#commands?.latest ?? "yet"}`;
    const isSlow = (await until(SAY_SLOW_AFTER_MS)) === undefined;
    if (isSlow && !signal?.aborted && performance.now() - began < PATIENCE_MS) onSlow?.(silence());
    const result = await until(PATIENCE_MS);
    return result !== undefined || signal?.aborted ? result?.value : this.#complain(silence());
  }

  #complain(problem: string): undefined {
    const summary = `unavailable: ${problem}`;
    if (summary !== this.summary) this.#log.warn(`Going on without the TPM (TPMUnavailable): ${problem}`);
    this.summary = summary;
    return undefined;
  }
}

/** Gives nothing if the time runs out or the signal aborts first. The work goes on. */
async function within<T>(ms: number, work: Promise<T>, signal?: AbortSignal): Promise<T | undefined> {
  const over = new AbortController();
  void sleep(Math.max(0, ms), over.signal).then(() => over.abort());
  return unlessAborted(work, AbortSignal.any(signal ? [signal, over.signal] : [over.signal])).finally(() =>
    over.abort(),
  );
}
