/** A copy of what etcd holds. etcd is watched itself, so no version is missed while the API server restarts. */
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import type { Json } from "../../cluster/client.ts";

/** As etcd's keys name them. A minion is a Node. */
const KINDS = [
  "machines",
  "hosts",
  "minions",
  "certificatesigningrequests",
  "retirements",
  "historyentries",
  "hostpools",
] as const;
export type Kind = (typeof KINDS)[number];

const KEY = new RegExp(`^/registry/(?:[^/]+/)?(${KINDS.join("|")})/(?:.*/)?([^/]+)$`);
const EVERYTHING = { key: btoa("/registry/"), range_end: btoa("/registry0") };

export interface Change {
  readonly kind: Kind;
  readonly name: string;
  readonly before: Json;
  /** Undefined when the object was deleted. */
  readonly after: Json;
}

export class Store {
  readonly #etcdUrl: string;
  readonly #objects = new Map(KINDS.map((kind) => [kind, new Map<string, Json>()]));
  #stop = new AbortController();
  #revision = 0;

  constructor(etcdUrl: string) {
    this.#etcdUrl = etcdUrl;
  }

  get(kind: Kind, name: string): Json {
    return this.all(kind).get(name);
  }

  all(kind: Kind): Map<string, Json> {
    return this.#objects.get(kind)!;
  }

  async currentRevision(): Promise<number> {
    const { header }: Json = await (await this.#call("kv/range", { key: btoa("/") })).json();
    return Number(header.revision);
  }

  hasSeenBeyond(revision: number): boolean {
    return this.#revision > revision;
  }

  /** Takes the objects as they were at the revision, and reports each later change until `stop`. */
  async follow(revision: number, onChange: (change: Change) => void, onError: (error: unknown) => void): Promise<void> {
    const { signal } = (this.#stop = new AbortController());
    const kvs = await this.#readAll(revision);
    for (const objects of this.#objects.values()) objects.clear();
    for (const kv of kvs) this.#apply({ kv });
    const { body } = await this.#call("watch", { create_request: { ...EVERYTHING, start_revision: revision + 1 } });
    this.#revision = revision;
    this.#read(Readable.fromWeb(body as never), onChange).catch((error) => signal.aborted || onError(error));
  }

  stop(): void {
    this.#stop.abort();
  }

  /** In pages, since etcd's JSON gateway passes on no answer above 4 MiB. */
  async #readAll(revision: number, key = EVERYTHING.key): Promise<Json[]> {
    const page = await this.#call("kv/range", { ...EVERYTHING, key, revision, limit: 200 });
    const { kvs, more }: Json = await page.json();
    return more ? [...kvs, ...(await this.#readAll(revision, btoa(`${atob(kvs.at(-1).key)}\0`)))] : kvs;
  }

  async #read(input: Readable, onChange: (change: Change) => void): Promise<never> {
    for await (const line of createInterface({ input })) {
      const { events = [], canceled } = JSON.parse(line).result;
      if (canceled) break;
      for (const event of events) {
        this.#revision = Number(event.kv.mod_revision);
        const change = this.#apply(event);
        if (change !== undefined) onChange(change);
      }
    }
    throw new Error("etcd ended the watch");
  }

  #apply({ type, kv }: Json): Change | undefined {
    const [, kind, name] = (KEY.exec(atob(kv.key)) ?? []) as [string?, Kind?, string?];
    if (kind === undefined || name === undefined) return undefined;
    const before = this.get(kind, name);
    const after = type === "DELETE" ? undefined : JSON.parse(atob(kv.value));
    if (after === undefined) this.all(kind).delete(name);
    else this.all(kind).set(name, after);
    return { kind, name, before, after };
  }

  async #call(path: string, body: object): Promise<Response> {
    const response = await fetch(`${this.#etcdUrl}/v3/${path}`, {
      method: "POST",
      body: JSON.stringify(body),
      signal: this.#stop.signal,
    });
    if (!response.ok) throw new Error(`etcd refused ${path}: ${await response.text()}`);
    return response;
  }
}
