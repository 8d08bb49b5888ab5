import { ApiError, ignoring } from "./api-error.ts";
import type { Call, Transport } from "./transport.ts";

export interface Resource<T> {
  readonly apiVersion: string;
  readonly kind: string;
  readonly plural: string;
  readonly namespaced: boolean;
  readonly object?: T;
}

/** An object's metadata serves as a reference to it. */
export interface Ref {
  readonly name: string;
  readonly namespace?: string | undefined;
  readonly uid?: string | undefined;
  readonly resourceVersion?: string | undefined;
}

export interface Stored {
  readonly metadata: Ref;
}

export interface Selection {
  readonly namespace?: string | undefined;
  readonly fieldSelector?: string | undefined;
  readonly labelSelector?: string | undefined;
}

export interface ListOptions extends Selection {
  /** Default: 500. */
  readonly pageSize?: number | undefined;
  readonly signal?: AbortSignal | undefined;
}

export interface Page<T> {
  readonly items: T[];
  readonly metadata: { readonly resourceVersion: string; readonly continue?: string };
}

export interface WatchEvent<T> {
  readonly type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK";
  readonly object: T;
}

export interface WatchOptions extends Selection {
  readonly resourceVersion: string | undefined;
  /** The server ends the watch after this long, so silence for much longer means a dead connection. */
  readonly timeoutSeconds: number;
  readonly signal?: AbortSignal | undefined;
  readonly onOpen?: () => void;
}

export interface ReadOptions extends Pick<Call, "timeoutMs" | "signal"> {
  /** A resourceVersion. With one, the API server answers from its cache and not from etcd. */
  readonly notOlderThan?: string | undefined;
}

export interface WriteOptions extends Pick<Call, "timeoutMs" | "signal"> {
  readonly subresource?: string;
  readonly dryRun?: boolean;
}

type Query = Record<string, string | number | boolean | undefined>;

const PAGE_SIZE = 500;

export function pathOf(
  resource: Resource<unknown>,
  ref: Partial<Ref>,
  subresource?: string,
  query: Query = {},
): string {
  // Without its name, the path of one object is that of them all, and a DELETE there deletes them all.
  if (ref.name !== undefined && /^\.{0,2}$/.test(ref.name))
    throw new Error(`no ${resource.kind} can be named "${ref.name}"`);
  const root = resource.apiVersion.includes("/") ? "apis" : "api";
  const scope = resource.namespaced && ref.namespace !== undefined ? ["namespaces", ref.namespace] : [];
  const parts = [...scope, resource.plural, ref.name, subresource].flatMap((part) => part ?? []);
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  const search = given.map(([key, value]) => `${key}=${encodeURIComponent(String(value))}`).join("&");
  return `/${root}/${resource.apiVersion}/${parts.map(encodeURIComponent).join("/")}${search && `?${search}`}`;
}

/** The API's verbs, typed by resource. */
export class Kube {
  readonly transport: Transport;
  /** The resourceVersion that a list asks for. Unset means the most recent. */
  readonly listVersion: "0" | undefined;
  /** The running caches, which all list again when one finds that etcd has been restored. */
  readonly onRestore = new Set<() => void>();

  constructor(transport: Transport, listVersion?: "0") {
    this.transport = transport;
    this.listVersion = listVersion;
  }

  /**
   * Its lists come from the API server's cache, which is quicker than etcd, but may lag and ignores the page size.
   * For showing the cluster to a person, never for deciding a write.
   */
  withCachedLists(): Kube {
    return new Kube(this.transport, "0");
  }

  /** Gives `undefined` if the object, or its whole kind, is absent. */
  async get<T>(resource: Resource<T>, ref: Ref, { notOlderThan, ...limits }: ReadOptions = {}): Promise<T | undefined> {
    const path = pathOf(resource, ref, undefined, { resourceVersion: notOlderThan });
    return this.transport.json<T>({ method: "GET", path, ...limits }).catch(ignoring(404));
  }

  /** All pages are one consistent snapshot. The next is fetched while the caller works on this one. */
  async *pages<T>(resource: Resource<T>, options: ListOptions = {}): AsyncGenerator<Page<T>> {
    const { namespace, pageSize = PAGE_SIZE, signal, ...selectors } = options;
    const fetch = (token?: string) => {
      const from = token === undefined ? { resourceVersion: this.listVersion } : { continue: token };
      const path = pathOf(resource, { namespace }, undefined, { ...selectors, limit: pageSize, ...from });
      return this.transport.json<Page<T>>({ method: "GET", path, signal });
    };
    let next: Promise<Page<T>> | undefined = fetch();
    while (next !== undefined) {
      const page: Page<T> = await next;
      next = page.metadata.continue ? fetch(page.metadata.continue) : undefined;
      // Its failure is thrown when it is awaited; until then it must not count as unhandled.
      next?.catch(() => undefined);
      yield page;
    }
  }

  async list<T>(resource: Resource<T>, selection?: Selection): Promise<T[]> {
    const items: T[] = [];
    for await (const page of this.pages(resource, selection)) items.push(...page.items);
    return items;
  }

  /** The most recent resourceVersion. It lists by name, which costs the server the lookup of one key. */
  async revision(resource: Resource<unknown>, selection: Selection, signal?: AbortSignal): Promise<bigint> {
    // A right may be limited to the namespace or the name in the selection.
    const { namespace = "default", fieldSelector = "metadata.name=none" } = selection;
    const path = pathOf(resource, { namespace }, undefined, { fieldSelector });
    const { metadata } = await this.transport.json<Page<unknown>>({ method: "GET", path, signal });
    return BigInt(metadata.resourceVersion);
  }

  /** Ends when the server ends the watch. A Status in the stream, such as 410, is thrown as an ApiError. */
  async *watch<T>(resource: Resource<T>, options: WatchOptions): AsyncGenerator<WatchEvent<T>> {
    const { namespace, signal, onOpen, ...query } = options;
    const path = pathOf(resource, { namespace }, undefined, { ...query, watch: true, allowWatchBookmarks: true });
    const timeoutMs = query.timeoutSeconds * 1250 + 1000;
    for await (const line of this.transport.lines({ method: "GET", path, timeoutMs, signal }, onOpen)) {
      const event = JSON.parse(line) as WatchEvent<T> | { type: "ERROR"; object: Status };
      if (event.type !== "ERROR") yield event;
      else throw new ApiError(event.object.code, event.object.message, event.object.details?.retryAfterSeconds);
    }
  }

  create<T extends Stored>(resource: Resource<T>, object: NoInfer<T>, options?: WriteOptions): Promise<T> {
    const ref = { namespace: object.metadata.namespace };
    return this.#write(resource, ref, { method: "POST", body: typed(resource, object) }, options);
  }

  /** Fails with 409 unless the object's resourceVersion is still the stored one. */
  update<T extends Stored>(resource: Resource<T>, object: NoInfer<T>, options?: WriteOptions): Promise<T> {
    return this.#write(resource, object.metadata, { method: "PUT", body: typed(resource, object) }, options);
  }

  /** A JSON merge patch. If the reference has a resourceVersion, it fails with 409 unless that is the stored one. */
  patch<T>(resource: Resource<T>, ref: Ref, patch: MergePatch, options?: WriteOptions): Promise<T> {
    const body = { ...patch, metadata: { ...patch.metadata, resourceVersion: ref.resourceVersion } };
    return this.#write(resource, ref, { method: "PATCH", contentType: "application/merge-patch+json", body }, options);
  }

  /** A JSON patch. It fails with 422 if one of its steps does. */
  jsonPatch<T>(resource: Resource<T>, ref: Ref, steps: readonly object[]): Promise<T> {
    return this.#write(resource, ref, { method: "PATCH", contentType: "application/json-patch+json", body: steps });
  }

  /** Server-side apply, which takes the fields that it sets and removes those that this manager set before. */
  apply<T extends Stored>(
    resource: Resource<T>,
    object: NoInfer<T>,
    manager: string,
    options?: WriteOptions,
  ): Promise<T> {
    const call = {
      method: "PATCH",
      contentType: "application/apply-patch+yaml",
      body: typed(resource, object),
    } as const;
    return this.#write(resource, object.metadata, call, options, { fieldManager: manager, force: true });
  }

  /** If the reference has a UID, only that object is deleted. Resolves with whether this call deleted anything. */
  async delete(resource: Resource<unknown>, ref: Ref): Promise<boolean> {
    const body = { kind: "DeleteOptions", apiVersion: "v1", preconditions: { uid: ref.uid } };
    const answer = await this.transport
      .json({ method: "DELETE", path: pathOf(resource, ref), body })
      .catch(ignoring(404, 409));
    return answer !== undefined;
  }

  async #write<T>(
    resource: Resource<T>,
    ref: Partial<Ref>,
    call: Omit<Call, "path">,
    { subresource, dryRun, ...limits }: WriteOptions = {},
    query?: Query,
  ): Promise<T> {
    const path = pathOf(resource, ref, subresource, { ...query, dryRun: dryRun ? "All" : undefined });
    return this.transport.json({ ...call, ...limits, path });
  }
}

export interface MergePatch {
  readonly metadata?: object;
  readonly [field: string]: unknown;
}

interface Status {
  readonly code: number;
  readonly message: string;
  readonly details?: { readonly retryAfterSeconds?: number };
}

function typed({ apiVersion, kind }: Resource<unknown>, object: object): object {
  return { ...object, apiVersion, kind };
}
