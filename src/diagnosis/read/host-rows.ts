/** Reads the fleet's rows from a cluster, and follows them. */
import { type Host, HOSTS } from "../../api/host.ts";
import { JOIN_REQUESTS } from "../../api/join-request.ts";
import { NAMESPACE } from "../../api/names.ts";
import type { KubeObject } from "../../api/objects.ts";
import { Cache } from "../../kube/cache.ts";
import type { Kube } from "../../kube/client.ts";
import { sleep } from "../../runtime/backoff.ts";
import { type HostRow, rowsOf } from "../rows.ts";

const REDRAW_MS = 200;

export class HostRows {
  readonly #kube: Kube;
  readonly #hosts: Cache<Host>;
  readonly #requests = new Cache(JOIN_REQUESTS, { namespace: NAMESPACE, mayBeRefused: true });
  readonly #isSelection: boolean;

  constructor(kube: Kube, labelSelector: string | undefined) {
    this.#kube = kube;
    this.#hosts = new Cache(HOSTS, { labelSelector });
    this.#isSelection = labelSelector !== undefined;
  }

  /** After `load`: whether hosts that ask are left out, because the user may not list their requests. */
  get lacksRequests(): boolean {
    return this.#requests.refused;
  }

  async load(): Promise<HostRow[]> {
    const lists = [this.#hosts.load(this.#kube), this.#requests.load(this.#kube)];
    // Both reads end before a failure is thrown, so that a retry never overlaps the first attempt.
    await Promise.allSettled(lists);
    await Promise.all(lists);
    return this.#rows();
  }

  /** After `load`: gives the rows whenever they may have changed, until the signal aborts or the caller stops. */
  async *follow(
    stop: AbortSignal,
    onOutage: (cause: string) => void,
    also: readonly Cache<KubeObject>[] = [],
  ): AsyncGenerator<HostRow[]> {
    const done = new AbortController();
    const signal = AbortSignal.any([stop, done.signal]);
    const warn = (_: string, fields?: Record<string, unknown>) => onOutage(String(fields?.["error"]));
    const log = { error: warn, warn, info: () => undefined };
    let hasChanged = false;
    for (const cache of [this.#hosts, this.#requests, ...also]) {
      cache.onChange(() => (hasChanged = true));
      void cache.run({ kube: this.#kube, log, signal, timeoutSeconds: 60, onFreshness: () => undefined });
    }
    try {
      for (; !signal.aborted; await sleep(REDRAW_MS, signal)) {
        if (!hasChanged) continue;
        hasChanged = false;
        yield this.#rows();
      }
    } finally {
      done.abort();
    }
  }

  #rows(): HostRow[] {
    const rows = rowsOf([...this.#hosts.values()], [...this.#requests.values()]);
    return this.#isSelection ? rows.filter(({ host }) => host !== undefined) : rows;
  }
}
