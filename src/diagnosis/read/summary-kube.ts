/** Lets a viewer use the readers that an administrator does. */
import { isDeepStrictEqual } from "node:util";
import { FLEET_SUMMARIES, SUMMARY_OF } from "../../api/fleet-summary.ts";
import { HOSTS } from "../../api/host.ts";
import type { KubeObject } from "../../api/objects.ts";
import { ApiError, hasStatus } from "../../kube/api-error.ts";
import * as client from "../../kube/client.ts";
import { partOf, type SummarisedKind, summarisedKind, unpack } from "../../summary/parts.ts";
import { selecting } from "../../summary/selector.ts";

/** What one list, and the watches after it, have given their reader. */
interface Delivered {
  resourceVersion: string | undefined;
  readonly parts: Map<string, KubeObject[]>;
}

/**
 * A client that reads a kind from the controller's summary when it is refused the kind itself. The objects then lack
 * what `src/summary/allow-list.ts` does not name, and may be a moment old: use it to show, never to decide a write.
 */
export class SummaryKube extends client.Kube {
  readonly #delivered = new Map<string, Delivered>();
  readonly #onFirstUse: (() => Promise<void>) | undefined;
  #firstUse: Promise<void> | undefined;
  #isSummary = false;

  /** The first read from the summary waits for `onFirstUse`. */
  constructor({ transport, listVersion }: client.Kube, onFirstUse?: () => Promise<void>) {
    super(transport, listVersion);
    this.#onFirstUse = onFirstUse;
  }

  /** Whether Hosts have come from the summary, and so without their serials. */
  get isSummary(): boolean {
    return this.#isSummary;
  }

  override withCachedLists(): SummaryKube {
    return new SummaryKube(super.withCachedLists(), this.#onFirstUse);
  }

  override async get<T>(
    resource: client.Resource<T>,
    ref: client.Ref,
    options?: client.ReadOptions,
  ): Promise<T | undefined> {
    try {
      return await super.get(resource, ref, options);
    } catch (error) {
      return this.#instead(resource, error, async (kind) => {
        // A list fails where a get would not, if the cluster has no summaries at all.
        const fieldSelector = `metadata.name=${partOf(kind, ref.name)}`;
        const [part] = await this.list(FLEET_SUMMARIES, { fieldSelector });
        return unpack(kind, part).find(({ metadata }) => metadata.name === ref.name) as T | undefined;
      });
    }
  }

  override async *pages<T>(
    resource: client.Resource<T>,
    options: client.ListOptions = {},
  ): AsyncGenerator<client.Page<T>> {
    try {
      yield* super.pages(resource, options);
      this.#delivered.delete(keyOf(resource, options));
      if (resource === HOSTS) this.#isSummary = false;
    } catch (error) {
      yield await this.#instead(resource, error, (kind) => this.#list(kind, options) as Promise<client.Page<T>>);
    }
  }

  override revision(
    resource: client.Resource<unknown>,
    selection: client.Selection,
    signal?: AbortSignal,
  ): Promise<bigint> {
    const isSummarised = this.#delivered.has(keyOf(resource, selection));
    return super.revision(isSummarised ? FLEET_SUMMARIES : resource, isSummarised ? {} : selection, signal);
  }

  override async *watch<T>(
    resource: client.Resource<T>,
    options: client.WatchOptions,
  ): AsyncGenerator<client.WatchEvent<T>> {
    const [kind, delivered] = [summarisedKind(resource), this.#delivered.get(keyOf(resource, options))];
    if (kind === undefined || delivered === undefined) return yield* super.watch(resource, options);
    // Only the changes since the last delivery can be told. As from the API server, a 410 makes the reader list again.
    if (delivered.resourceVersion !== options.resourceVersion) throw new ApiError(410, "the summary has moved on");
    const matches = selecting(options.labelSelector);
    for await (const { type, object: part } of super.watch(FLEET_SUMMARIES, { ...options, ...partsOf(kind) })) {
      const { name, resourceVersion } = part.metadata;
      delivered.resourceVersion = undefined;
      if (type !== "BOOKMARK") {
        const items = type === "DELETED" ? [] : unpack(kind, part).filter(({ metadata }) => matches(metadata.labels));
        yield* changes(delivered.parts.get(name) ?? [], items, resourceVersion) as client.WatchEvent<T>[];
        delivered.parts.set(name, items);
      }
      delivered.resourceVersion = resourceVersion;
      yield { type: "BOOKMARK", object: { metadata: { resourceVersion } } as T };
    }
  }

  /** Whoever may not read the summary either is told of the first refusal. */
  async #instead<R>(
    resource: client.Resource<unknown>,
    refusal: unknown,
    read: (kind: SummarisedKind) => Promise<R>,
  ): Promise<R> {
    const kind = summarisedKind(resource);
    if (kind === undefined || !hasStatus(refusal, 403)) throw refusal;
    const result = await read(kind).catch((error: unknown) => {
      throw hasStatus(error, 403, 404) ? refusal : error;
    });
    if (resource === HOSTS) this.#isSummary = true;
    await (this.#firstUse ??= this.#onFirstUse?.());
    return result;
  }

  async #list(kind: SummarisedKind, options: client.ListOptions): Promise<client.Page<KubeObject>> {
    const { labelSelector, fieldSelector, signal } = options;
    if (fieldSelector !== undefined) throw new Error(`cannot select ${kind.resource.plural} by field in the summary`);
    // The API server says what is wrong with a selector.
    if (labelSelector) await this.list(FLEET_SUMMARIES, { labelSelector, fieldSelector: "metadata.name=none" });
    const matches = selecting(labelSelector);
    const parts = new Map<string, KubeObject[]>();
    let resourceVersion = "";
    for await (const page of super.pages(FLEET_SUMMARIES, { ...partsOf(kind), signal })) {
      resourceVersion = page.metadata.resourceVersion;
      for (const part of page.items) {
        const items = unpack(kind, part).filter(({ metadata }) => matches(metadata.labels));
        parts.set(part.metadata.name, items);
      }
    }
    this.#delivered.set(keyOf(kind.resource, options), { resourceVersion, parts });
    const items = [...parts.values()].flat().sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
    return { items, metadata: { resourceVersion } };
  }
}

function keyOf({ plural }: client.Resource<unknown>, { labelSelector = "" }: client.Selection): string {
  return `${plural} ${labelSelector}`;
}

function partsOf({ resource }: SummarisedKind): client.Selection {
  return { namespace: undefined, labelSelector: `${SUMMARY_OF}=${resource.plural}` };
}

function changes(
  before: readonly KubeObject[],
  after: readonly KubeObject[],
  resourceVersion: string | undefined,
): client.WatchEvent<KubeObject>[] {
  const now = (object: KubeObject) => ({ ...object, metadata: { ...object.metadata, resourceVersion } });
  const gone = new Map(before.map((object) => [object.metadata.name, now(object)]));
  const events: client.WatchEvent<KubeObject>[] = [];
  for (const object of after) {
    const old = gone.get(object.metadata.name);
    gone.delete(object.metadata.name);
    if (!isDeepStrictEqual(old, object)) events.push({ type: old ? "MODIFIED" : "ADDED", object });
  }
  return [...events, ...[...gone.values()].map((object) => ({ type: "DELETED", object }) as const)];
}
