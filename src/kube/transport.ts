import type { IncomingMessage } from "node:http";
import { request } from "node:https";
import { sleep } from "../runtime/backoff.ts";
import { errorCode } from "../runtime/text.ts";
import { RELEASE } from "../runtime/version.ts";
import { ApiError } from "./api-error.ts";
import { type ConfigSource, connect, type Connection } from "./connection.ts";

export interface Call {
  readonly method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  readonly path: string;
  readonly body?: unknown;
  readonly contentType?: string;
  readonly accept?: string;
  /** For the whole exchange, the answer's body included. Default: 30 s. */
  readonly timeoutMs?: number | undefined;
  readonly signal?: AbortSignal | undefined;
}

export interface TransportOptions {
  /** Called just before each attempt at a write; throwing stops it. */
  readonly beforeWrite?: () => void;
  /** Told of each failed attempt: its HTTP status, or 0 for no answer. */
  readonly onFailure?: (status: number) => void;
  /** Sent in place of the kubeconfig's token, over the same connections. */
  readonly token?: string;
}

/** The server sent nothing, or not all, before the deadline. */
export class DeadlineError extends Error {}

const TIMEOUT_MS = 30_000;
const RELOAD_CREDENTIALS_MS = 60_000;
const MAX_ATTEMPTS = 5;
const MAX_RETRY_AFTER_MS = 30_000;

/** The credentials and the pool of connections, which transports made by `with` share. */
interface Session {
  readonly source: ConfigSource;
  current?: Connection;
  next?: Promise<Connection>;
  reloadAt: number;
  /** The server's clock minus our monotonic one. */
  clockOffsetMs?: number;
}

/** HTTP to the API server, over kept-alive connections, with deadlines and Retry-After. */
export class Transport {
  readonly #session: Session;
  readonly #options: TransportOptions;

  constructor(source: ConfigSource | Session, options: TransportOptions = {}) {
    this.#session = "load" in source ? { source, reloadAt: 0 } : source;
    this.#options = options;
  }

  with(options: TransportOptions): Transport {
    return new Transport(this.#session, { ...this.#options, ...options });
  }

  /** The time by the API server's last Date header, for a caller whose own clock may be wrong. */
  serverNow(): Date {
    const { clockOffsetMs } = this.#session;
    return clockOffsetMs === undefined ? new Date() : new Date(performance.now() + clockOffsetMs);
  }

  async json<T>(call: Call): Promise<T> {
    for (let attempt = 1; ; attempt++) {
      try {
        return JSON.parse(await readBody(await this.open(call))) as T;
      } catch (error) {
        const waitMs = retryDelayMs(call, error);
        if (waitMs === undefined || attempt === MAX_ATTEMPTS || call.signal?.aborted) throw error;
        await sleep(waitMs, call.signal);
      }
    }
  }

  /** Makes one attempt, and resolves with a successful response whose body is still to be read. */
  async open(call: Call): Promise<IncomingMessage> {
    const connection = await this.#connection();
    if (call.method !== "GET") this.#options.beforeWrite?.();
    const response = await this.#send(connection, call).catch((cause: unknown) => {
      if (!call.signal?.aborted) this.#failed(0);
      throw new Error(`cannot reach ${connection.server}`, { cause });
    });
    const { statusCode = 0, headers } = response;
    if (headers.date) this.#session.clockOffsetMs = Date.parse(headers.date) - performance.now();
    if (statusCode < 300) return response;
    this.#failed(statusCode);
    throw ApiError.fromResponse(statusCode, await readBody(response), headers["retry-after"]);
  }

  /** Closes every connection, so that the process can exit. */
  close(): void {
    this.#session.current?.options.agent.destroy();
  }

  #failed(status: number): void {
    this.#options.onFailure?.(status);
    // Either may mean that the token or the CA has been rotated.
    if (status === 0 || status === 401) this.#session.reloadAt = 0;
  }

  #connection(): Promise<Connection> {
    const session = this.#session;
    if (session.next === undefined || performance.now() >= session.reloadAt) {
      session.reloadAt = performance.now() + RELOAD_CREDENTIALS_MS;
      session.next = connect(session.source, session.current).then(
        (connection) => (session.current = connection),
        (error: unknown) => {
          session.reloadAt = 0;
          throw error;
        },
      );
    }
    return session.next;
  }

  #send({ options, pathPrefix }: Connection, call: Call): Promise<IncomingMessage> {
    const { method, path, body, signal, timeoutMs = TIMEOUT_MS } = call;
    const { token } = this.#options;
    const headers = {
      ...(options.headers as Record<string, string>),
      ...(token !== undefined && { Authorization: `Bearer ${token}` }),
      ...(body !== undefined && { "Content-Type": call.contentType ?? "application/json" }),
      Accept: call.accept ?? "application/json",
      "User-Agent": `rollcall/${RELEASE}`,
    };
    return new Promise((resolve, reject) => {
      let response: IncomingMessage | undefined;
      const outgoing = request({ ...options, method, path: pathPrefix + path, headers, signal }, (incoming) =>
        resolve((response = incoming)),
      );
      const deadline = setTimeout(() => {
        (response ?? outgoing).destroy(new DeadlineError(`no answer within ${Math.round(timeoutMs / 1000)} s`));
        // Whatever dropped this connection without a word has probably dropped the idle ones too.
        for (const socket of Object.values(options.agent.freeSockets).flat()) socket?.destroy();
      }, timeoutMs);
      outgoing.on("error", reject).on("close", () => clearTimeout(deadline));
      const payload = body === undefined ? undefined : JSON.stringify(body);
      // Node frames the body of a DELETE only if told its length.
      if (payload !== undefined) outgoing.setHeader("Content-Length", Buffer.byteLength(payload));
      outgoing.end(payload);
    });
  }
}

function readBody(response: IncomingMessage): Promise<string> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    response.on("data", (chunk: Buffer) => chunks.push(chunk));
    response.on("end", () => resolve(Buffer.concat(chunks).toString())).on("error", reject);
  });
}

/** As client-go does: obey Retry-After on a 429 or 5xx, and repeat a read whose connection was reset. */
function retryDelayMs(call: Call, error: unknown): number | undefined {
  // A caller with a deadline of its own decides for itself.
  if (call.timeoutMs !== undefined) return undefined;
  if (!(error instanceof ApiError)) return call.method === "GET" && errorCode(error) === "ECONNRESET" ? 50 : undefined;
  if (error.retryAfterMs === undefined || (error.status !== 429 && error.status < 500)) return undefined;
  return Math.min(error.retryAfterMs, MAX_RETRY_AFTER_MS);
}
