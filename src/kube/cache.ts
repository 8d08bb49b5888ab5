import { isDeepStrictEqual } from "node:util";
import { backoffMs, jitter, sleep } from "../runtime/backoff.ts";
import type { Log } from "../runtime/log.ts";
import { describeError, errorCode } from "../runtime/text.ts";
import { ApiError, hasStatus } from "./api-error.ts";
import type { Kube, Resource, Selection, Stored } from "./client.ts";
import { type Indexers, keyOf, Store } from "./store.ts";
import { TIMED_OUT } from "./transport.ts";

export interface CacheOptions<T, I extends string> extends Selection {
  readonly indexes?: Indexers<T, I>;
  /** A page is in memory whole, and untrimmed. Default: 200. */
  readonly pageSize?: number;
  /** Drops what no reader needs, before the object is stored. */
  readonly trim?: (object: T) => T;
  /** A kind that the cluster lacks counts as empty, and is looked for again from time to time. */
  readonly optional?: boolean;
  /** The same for a kind that we have no right to read. `refused` tells the two apart. */
  readonly mayBeRefused?: boolean;
}

export interface Watching {
  readonly kube: Kube;
  readonly log: Log;
  readonly signal: AbortSignal;
  /** The longest that one watch lasts, and so about how long a silently dropped one goes unnoticed. */
  readonly timeoutSeconds: number;
  /** Called whenever `fresh` or `refused` changes. */
  readonly onFreshness: () => void;
}

const PAGE_SIZE = 200;
const RETRY = { firstMs: 100, maxMs: 3000 };
const ABSENT_KIND_RECHECK_MS = 60_000;
const SHORTEST_HEALTHY_WATCH_MS = 400;
/** A watch that resumes first sends what was missed, or a 410. The API marks the end of neither. */
const CATCH_UP_MS = 150;

/** A Store that lists and then watches one kind, and recovers from whatever ends the watch. */
export class Cache<T extends Stored, I extends string = never> extends Store<T, I> {
  readonly resource: Resource<T>;
  readonly #options: CacheOptions<T, I>;
  /** Everything up to this resourceVersion has been seen. Unset when a list is needed. */
  #position: string | undefined;
  /** The newest resourceVersion that `remember` has taken in since the last list. */
  #remembered = 0n;
  /** Set when etcd has gone back in time, until the list that mends this begins. */
  #isUndone = false;
  #fresh = false;
  #refused = false;
  #wasRefused = false;
  /** The watch that is open. */
  #open: { readonly since: number; end(): void } | undefined;

  constructor(resource: Resource<T>, options: CacheOptions<T, I> = {}) {
    super(options.indexes);
    this.resource = resource;
    this.#options = options;
  }

  /** False before the first list, and from a failure until the watch is back. */
  get fresh(): boolean {
    return this.#fresh;
  }

  /** True while the cache is empty because we may not read its kind. */
  get refused(): boolean {
    return this.#refused;
  }

  /** Replaces the watch, in case it has been dropped without a word. The cache is not fresh until it has caught up. */
  rewatch(): void {
    if (this.#open && performance.now() - this.#open.since >= SHORTEST_HEALTHY_WATCH_MS) this.#open.end();
  }

  /** Takes in the answer to a write, so that the next decision sees it without waiting for the watch. */
  remember(written: T): T {
    // If the watch is already past the write, it has delivered this version, a later one, or the deletion.
    if (this.#position === undefined || versionOf(written) <= BigInt(this.#position)) return written;
    if (versionOf(written) > this.#remembered) this.#remembered = versionOf(written);
    this.#store(written);
    return written;
  }

  /** Lists once. Resolves with whether the cluster has this kind. */
  async load(kube: Kube, signal?: AbortSignal): Promise<boolean> {
    const { pageSize = PAGE_SIZE } = this.#options;
    const gone = new Set(this.keys());
    let position: string | undefined;
    this.#position = undefined;
    this.#remembered = 0n;
    this.#isUndone = false;
    try {
      for await (const page of kube.pages(this.resource, { ...this.#selection(), pageSize, signal })) {
        position = page.metadata.resourceVersion;
        for (const object of page.items) {
          const key = keyOf(object.metadata);
          gone.delete(key);
          // A list is the truth. After a restore it may be older than what we hold, or reuse a resourceVersion.
          const listed = this.#trim(object);
          if (!isDeepStrictEqual(listed, this.get(key))) this.set(key, listed);
        }
      }
    } catch (error) {
      if (this.#isRefusal(error)) return this.#refuse();
      if (!this.#options.optional || !hasStatus(error, 404)) throw error;
    }
    this.#refused = false;
    for (const key of gone) this.set(key, undefined);
    this.#position = position;
    return position !== undefined;
  }

  /** Keeps the cache current until the signal aborts. Never rejects. */
  async run(watching: Watching): Promise<void> {
    const { kube, log, signal } = watching;
    const onRestore = () => {
      this.#isUndone = true;
      this.#open?.end();
    };
    kube.onRestore.add(onRestore);
    for (let failures = 0, isInStep = true; !signal.aborted;) {
      const began = performance.now();
      try {
        if (!isInStep) await this.#checkPosition(watching);
        while (this.#position === undefined || this.#isUndone) await this.#list(watching);
        isInStep = await this.#watch(watching);
        failures = 0;
      } catch (error) {
        if (signal.aborted) break;
        isInStep = false;
        if (this.#isRefusal(error)) {
          this.#refuse();
          await this.#rest(watching);
          continue;
        }
        this.#setFresh(false, watching);
        if (needsList(error)) this.#position = undefined;
        // A load balancer that ends every long connection is no outage.
        if (performance.now() - began > 2 * RETRY.maxMs && errorCode(error) !== TIMED_OUT) failures = 0;
        // The first failure and then ever fewer, so that an outage does not fill the log.
        if (Number.isInteger(Math.log2(failures + 1))) {
          log.warn("watch interrupted", { resource: this.resource.plural, error: describeError(error) });
        }
        const retryAfterMs = error instanceof ApiError ? error.retryAfterMs : 0;
        await sleep(Math.max(retryAfterMs ?? 0, backoffMs(failures, RETRY)), signal);
        failures++;
      }
    }
    kube.onRestore.delete(onRestore);
  }

  async #list(watching: Watching): Promise<void> {
    if (this.#isUndone) this.#setFresh(false, watching);
    if (!(await this.load(watching.kube, watching.signal))) await this.#rest(watching);
    else if (!this.#isUndone) this.#setFresh(true, watching);
  }

  /** There is nothing to watch, so the empty cache is fresh until it is time to look again. */
  async #rest(watching: Watching): Promise<void> {
    this.#setFresh(true, watching);
    await sleep(jitter(ABSENT_KIND_RECHECK_MS), watching.signal);
  }

  #isRefusal(error: unknown): boolean {
    return this.#options.mayBeRefused === true && hasStatus(error, 403);
  }

  #refuse(): false {
    this.#refused = true;
    this.#position = undefined;
    for (const key of this.keys()) this.set(key, undefined);
    return false;
  }

  /** A watch from a resourceVersion that etcd has not reached gives no error. It stays open, and says nothing. */
  async #checkPosition({ kube, log, signal }: Watching): Promise<void> {
    if (this.#position === undefined || this.#isUndone) return;
    // Read before asking, since a write that is remembered meanwhile may well be newer than the answer.
    const known = [BigInt(this.#position), this.#remembered];
    const revision = await kube.revision(this.resource, this.#selection(), signal).catch((error: unknown) => {
      // The server is away. It may return from a backup and pass our position before we ask again.
      if (!hasStatus(error, 429)) this.#position = undefined;
      throw error;
    });
    if (this.#isUndone || known.every((version) => version <= revision)) return;
    log.warn("listing everything again", { error: "etcd has gone back to an earlier revision, as after a restore" });
    for (const listener of kube.onRestore) listener();
  }

  /** Resolves with whether the watch brought news and ran its time, which shows that the server is not behind us. */
  async #watch(watching: Watching): Promise<boolean> {
    const from = this.#position;
    const timeoutSeconds = Math.ceil(jitter(watching.timeoutSeconds));
    const started = performance.now();
    const ended = new AbortController();
    const end = () => ended.abort();
    let catchUp: NodeJS.Timeout | undefined;
    const events = watching.kube.watch(this.resource, {
      ...this.#selection(),
      resourceVersion: this.#position,
      timeoutSeconds,
      signal: ended.signal,
      onOpen: () => (catchUp = setTimeout(() => this.#setFresh(true, watching), CATCH_UP_MS)),
    });
    watching.signal.addEventListener("abort", end);
    this.#open = {
      since: started,
      end: () => {
        clearTimeout(catchUp);
        this.#setFresh(false, watching);
        end();
      },
    };
    try {
      watching.signal.throwIfAborted();
      for await (const { type, object } of events) {
        this.#position = object.metadata.resourceVersion;
        if (type === "ADDED" || type === "MODIFIED") this.#store(object);
        else if (type === "DELETED") this.#forget(object);
      }
    } catch (error) {
      if (ended.signal.aborted) return false;
      throw error;
    } finally {
      clearTimeout(catchUp);
      watching.signal.removeEventListener("abort", end);
      this.#open = undefined;
    }
    const lastedMs = performance.now() - started;
    if (lastedMs < SHORTEST_HEALTHY_WATCH_MS) throw new Error("the server ended the watch at once");
    return this.#position !== from && lastedMs >= timeoutSeconds * 1000;
  }

  #store(object: T): void {
    const key = keyOf(object.metadata);
    const held = this.get(key);
    if (held === undefined || versionOf(object) > versionOf(held)) this.set(key, this.#trim(object));
  }

  #trim(object: T): T {
    return this.#options.trim?.(object) ?? object;
  }

  #forget(deleted: T): void {
    const key = keyOf(deleted.metadata);
    // We may already remember its successor of the same name.
    if (this.get(key)?.metadata.uid === deleted.metadata.uid) this.set(key, undefined);
  }

  #selection(): Selection {
    const { namespace, fieldSelector, labelSelector } = this.#options;
    return { namespace, fieldSelector, labelSelector };
  }

  #setFresh(fresh: boolean, { onFreshness }: Watching): void {
    if (fresh === this.#fresh && this.#refused === this.#wasRefused) return;
    this.#fresh = fresh;
    this.#wasRefused = this.#refused;
    onFreshness();
  }
}

/** Within one resource, resourceVersions are etcd's revisions and so are ordered; client-go's MutationCache does the same. */
function versionOf(object: Stored): bigint {
  return BigInt(object.metadata.resourceVersion ?? 0);
}

/** 410: our position was compacted. 504: it is ahead of the server's. 404: the kind is gone. Silence: we cannot know. */
function needsList(error: unknown): boolean {
  return hasStatus(error, 404, 410, 504) || errorCode(error) === TIMED_OUT;
}
