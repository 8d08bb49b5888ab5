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
}

export interface Watching {
  readonly kube: Kube;
  readonly log: Log;
  readonly signal: AbortSignal;
  /** The longest that one watch lasts, and so about how long a silently dropped one goes unnoticed. */
  readonly timeoutSeconds: number;
  /** Called whenever `fresh` changes. */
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
  #fresh = false;
  #rewatch: (() => void) | undefined;

  constructor(resource: Resource<T>, options: CacheOptions<T, I> = {}) {
    super(options.indexes);
    this.resource = resource;
    this.#options = options;
  }

  /** False before the first list, and from a failure until the watch is back. */
  get fresh(): boolean {
    return this.#fresh;
  }

  /** Replaces the watch, in case it has been dropped without a word. The cache is not fresh until it has caught up. */
  rewatch(): void {
    this.#rewatch?.();
  }

  /** Takes in the answer to a write, so that the next decision sees it without waiting for the watch. */
  remember(written: T): T {
    // If the watch is already past the write, it has delivered this version, a later one, or the deletion.
    if (this.#position !== undefined && isNewer(written, this.#position)) this.#store(written);
    return written;
  }

  /** Lists once. Resolves with whether the cluster has this kind. */
  async load(kube: Kube, signal?: AbortSignal): Promise<boolean> {
    const { pageSize = PAGE_SIZE } = this.#options;
    const gone = new Set(this.keys());
    let position: string | undefined;
    try {
      for await (const page of kube.pages(this.resource, { ...this.#selection(), pageSize, signal })) {
        position = page.metadata.resourceVersion;
        for (const object of page.items) {
          gone.delete(keyOf(object.metadata));
          // A list is the truth even if it is older than what we hold, as it is after a restore of etcd.
          this.#store(object, true);
        }
      }
    } catch (error) {
      if (!this.#options.optional || !hasStatus(error, 404)) throw error;
    }
    for (const key of gone) this.set(key, undefined);
    this.#position = position;
    return position !== undefined;
  }

  /** Keeps the cache current until the signal aborts. Never rejects. */
  async run(watching: Watching): Promise<void> {
    const { kube, log, signal } = watching;
    for (let failures = 0; !signal.aborted;) {
      const began = performance.now();
      try {
        if (this.#position === undefined) {
          const exists = await this.load(kube, signal);
          this.#setFresh(true, watching);
          if (!exists) {
            await sleep(jitter(ABSENT_KIND_RECHECK_MS), signal);
            continue;
          }
        }
        await this.#watch(watching);
        failures = 0;
      } catch (error) {
        if (signal.aborted) return;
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
  }

  async #watch(watching: Watching): Promise<void> {
    const started = performance.now();
    const ended = new AbortController();
    const end = () => ended.abort();
    let catchUp: NodeJS.Timeout | undefined;
    const events = watching.kube.watch(this.resource, {
      ...this.#selection(),
      resourceVersion: this.#position,
      timeoutSeconds: Math.ceil(jitter(watching.timeoutSeconds)),
      signal: ended.signal,
      onOpen: () => (catchUp = setTimeout(() => this.#setFresh(true, watching), CATCH_UP_MS)),
    });
    watching.signal.addEventListener("abort", end);
    this.#rewatch = () => {
      if (performance.now() - started < SHORTEST_HEALTHY_WATCH_MS) return;
      this.#setFresh(false, watching);
      end();
    };
    try {
      watching.signal.throwIfAborted();
      for await (const { type, object } of events) {
        this.#position = object.metadata.resourceVersion;
        if (type === "ADDED" || type === "MODIFIED") this.#store(object);
        else if (type === "DELETED") this.#forget(object);
      }
    } catch (error) {
      if (ended.signal.aborted) return;
      throw error;
    } finally {
      clearTimeout(catchUp);
      watching.signal.removeEventListener("abort", end);
      this.#rewatch = undefined;
    }
    if (performance.now() - started < SHORTEST_HEALTHY_WATCH_MS) throw new Error("the server ended the watch at once");
  }

  #store(object: T, evenIfOlder = false): void {
    const key = keyOf(object.metadata);
    const held = this.get(key)?.metadata.resourceVersion;
    if (held === object.metadata.resourceVersion) return;
    if (held === undefined || evenIfOlder || isNewer(object, held))
      this.set(key, this.#options.trim?.(object) ?? object);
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
    if (fresh === this.#fresh) return;
    this.#fresh = fresh;
    onFreshness();
  }
}

/** Within one resource, resourceVersions are etcd's revisions and so are ordered; client-go's MutationCache does the same. */
function isNewer(object: Stored, resourceVersion: string): boolean {
  return BigInt(object.metadata.resourceVersion ?? 0) > BigInt(resourceVersion);
}

/** 410: our position was compacted. 504: it is ahead of the server's. 404: the kind is gone. Silence: we cannot know. */
function needsList(error: unknown): boolean {
  return hasStatus(error, 404, 410, 504) || errorCode(error) === TIMED_OUT;
}
