/** The fleet as `hosts`, `wait` and `doctor` show it: each Host, and each refused host that has none. */
import { CONDITIONS, findCondition } from "../api/conditions.ts";
import { type Host, PHASES } from "../api/host.ts";
import type { JoinRequest } from "../api/join-request.ts";
import { NAMESPACE } from "../api/names.ts";
import { pinOf } from "../api/pin.ts";
import { HOSTS, JOIN_REQUESTS } from "../api/resources.ts";
import { Cache } from "../kube/cache.ts";
import type { Kube } from "../kube/client.ts";
import { firstLabel } from "../net/dns-name.ts";
import { sleep } from "../runtime/backoff.ts";
import { remark } from "./terminal.ts";

export const STATES = [...PHASES, "Unlisted"] as const;

export interface Row {
  readonly name: string;
  readonly state: (typeof STATES)[number];
  readonly host?: Host;
  /** The newest refused request for this name. */
  readonly request?: JoinRequest | undefined;
  readonly reason?: string | undefined;
  readonly message?: string | undefined;
}

const REDRAW_MS = 200;

export class HostRows {
  readonly #kube: Kube;
  readonly #hosts: Cache<Host>;
  readonly #requests = new Cache(JOIN_REQUESTS, { namespace: NAMESPACE });
  readonly #isSelection: boolean;

  constructor(kube: Kube, labelSelector: string | undefined) {
    this.#kube = kube;
    this.#hosts = new Cache(HOSTS, { labelSelector });
    this.#isSelection = labelSelector !== undefined;
  }

  async load(): Promise<Row[]> {
    await Promise.all([this.#hosts.load(this.#kube), this.#requests.load(this.#kube)]);
    return this.#rows();
  }

  /** After `load`: gives the rows whenever they may have changed, until the signal aborts or the caller stops. */
  async *follow(stop: AbortSignal): AsyncGenerator<Row[]> {
    const done = new AbortController();
    const signal = AbortSignal.any([stop, done.signal]);
    const warn = (_: string, fields?: Record<string, unknown>) =>
      remark(`warning: ${String(fields?.["error"])}; retrying`);
    const log = { error: warn, warn, info: () => undefined };
    let hasChanged = false;
    for (const cache of [this.#hosts, this.#requests]) {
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

  #rows(): Row[] {
    const rows = rowsOf([...this.#hosts.values()], [...this.#requests.values()]);
    return this.#isSelection ? rows.filter(({ host }) => host !== undefined) : rows;
  }
}

export function rowsOf(hosts: readonly Host[], requests: readonly JoinRequest[]): Row[] {
  const byName = new Map(hosts.map((host) => [host.metadata.name, host]));
  const byKey = new Map(hosts.map((host) => [host.status?.keyFingerprint, host]));
  const refused = requests
    .filter((request) => request.status?.nodeName && findCondition(request, CONDITIONS.admitted)?.status === "False")
    .toSorted((a, b) => (a.metadata.creationTimestamp ?? "").localeCompare(b.metadata.creationTimestamp ?? ""));
  const newest = new Map<string, JoinRequest>();
  for (const request of refused) {
    const { nodeName = "", keyFingerprint } = request.status ?? {};
    const host = byKey.get(keyFingerprint) ?? byName.get(nodeName) ?? byName.get(firstLabel(nodeName));
    newest.set(host?.metadata.name ?? nodeName, request);
  }
  const unlisted = [...newest].filter(([name]) => !byName.has(name));
  const rows = [
    ...hosts.map((host) => rowOf(host, newest.get(host.metadata.name))),
    ...unlisted.map(([name, request]): Row => ({ name, state: "Unlisted", request, ...cause(request) })),
  ];
  const { compare } = new Intl.Collator("en", { numeric: true });
  return rows.toSorted((a, b) => compare(a.name, b.name));
}

function rowOf(host: Host, request: JoinRequest | undefined): Row {
  const { name } = host.metadata;
  const own = host.status?.conditions?.find(({ status }) => status === "False");
  const { reason, message } = (pinOf(host) && own) ?? cause(request) ?? own ?? {};
  return { name, state: stateOf(host), host, request, reason, message };
}

/** A decision shows at once, before the controller has brought the status up to date. */
function stateOf(host: Host): Row["state"] {
  if (host.spec?.blocked) return "Blocked";
  if (pinOf(host) === undefined) return host.spec?.replacement ? "Replacing" : "Listed";
  return host.status?.phase === "Joined" ? "Joined" : "Admitted";
}

function cause(request: JoinRequest | undefined): Pick<Row, "reason" | "message"> | undefined {
  const condition = findCondition(request, CONDITIONS.admitted);
  return condition && { reason: condition.reason, message: condition.message };
}
