import type { IncomingMessage } from "node:http";
import { request } from "node:https";
import { createInterface } from "node:readline";
import { sleep } from "../runtime/backoff.ts";
import { LONGEST_TIMER_MS } from "../runtime/deadline.ts";
import type { Log } from "../runtime/log.ts";
import { errorCode } from "../runtime/text.ts";
import { RELEASE } from "../runtime/version.ts";
import { ApiError, isOutage, UnreachableError } from "./api-error.ts";
import type { ConfigSource, Connection } from "./connection.ts";
import { Session } from "./session.ts";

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
  /** Told when the credentials cannot be read again. */
  readonly log?: Pick<Log, "warn">;
  /** Sent in place of the kubeconfig's token, over the same connections. */
  readonly token?: string;
}

/** The `errorCode` of a call to which the server sent nothing, or not all, before the deadline. */
export const TIMED_OUT = "ETIMEDOUT";

const TIMEOUT_MS = 30_000;
const MAX_ATTEMPTS = 5;

/** HTTP to the API server, over kept-alive connections, with deadlines and Retry-After. */
export class Transport {
  readonly #session: Session;
  readonly #options: TransportOptions;

  constructor(source: ConfigSource | Session, options: TransportOptions = {}) {
    this.#session = source instanceof Session ? source : new Session(source, options.log);
    this.#options = options;
  }

  with(options: TransportOptions): Transport {
    return new Transport(this.#session, { ...this.#options, ...options });
  }

  /** The time by the API server's last Date header, for a caller whose own clock may be wrong. */
  serverNow(): Date {
    return this.#session.serverNow();
  }

  async json<T>(call: Call): Promise<T> {
    const { closing } = this.#session;
    for (let attempt = 1; ; attempt++) {
      try {
        const { response, lost } = await this.#open(call);
        return JSON.parse(await readBody(response).catch(lost)) as T;
      } catch (error) {
        const waitMs = retryDelayMs(call, error);
        if (waitMs === undefined || attempt === MAX_ATTEMPTS) throw error;
        const signal = call.signal ? AbortSignal.any([call.signal, closing]) : closing;
        await sleep(waitMs, signal);
        if (signal.aborted) throw error;
      }
    }
  }

  /** Makes one attempt, and gives the answer line by line as it arrives. */
  async *lines(call: Call, onOpen?: () => void): AsyncGenerator<string> {
    const { response, lost } = await this.#open(call);
    try {
      onOpen?.();
      yield* createInterface({ input: response });
    } catch (error) {
      lost(error);
    } finally {
      response.destroy();
    }
  }

  /** Ends every call and closes every connection, so that the process can exit. */
  close(): void {
    this.#session.close();
  }

  /** Resolves with a successful response whose body is still to be read, and with what to do if that fails. */
  async #open(call: Call): Promise<{ response: IncomingMessage; lost: (cause: unknown) => never }> {
    const connection = await this.#session.connection();
    const lost = (cause: unknown) => {
      if (!call.signal?.aborted) this.#failed(0);
      throw new UnreachableError(connection.server, cause);
    };
    if (call.method !== "GET") this.#options.beforeWrite?.();
    const response = await this.#send(connection, call).catch(lost);
    const { statusCode = 0, headers } = response;
    this.#session.noteServerTime(headers.date);
    if (statusCode < 300) return { response, lost };
    const body = await readBody(response).catch(lost);
    this.#failed(statusCode);
    throw ApiError.fromResponse(statusCode, body, headers["retry-after"]);
  }

  #failed(status: number): void {
    this.#options.onFailure?.(status);
    // Either may mean that the token or the CA has been rotated.
    if (status === 0 || status === 401) this.#session.doubtCredentials();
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
      const deadline = setTimeout(
        () => {
          const error = Object.assign(new Error(`no answer within ${Math.round(timeoutMs / 1000)} s`), {
            code: TIMED_OUT,
          });
          (response ?? outgoing).destroy(error);
          // A request that still waits for a proxy's tunnel has no socket, and would not report its end.
          reject(error);
          // Whatever dropped this connection without a word has probably dropped the idle ones too.
          for (const socket of Object.values(options.agent.freeSockets).flat()) socket?.destroy();
        },
        Math.min(timeoutMs, LONGEST_TIMER_MS),
      );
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
    let body = "";
    response.setEncoding("utf8").on("data", (chunk: string) => (body += chunk));
    response.on("end", () => resolve(body)).on("error", reject);
  });
}

/** As client-go does: obey Retry-After on a 429 or 5xx, and repeat a read whose connection was reset. */
function retryDelayMs(call: Call, error: unknown): number | undefined {
  // A caller with a deadline of its own decides for itself.
  if (call.timeoutMs !== undefined) return undefined;
  if (!(error instanceof ApiError)) return call.method === "GET" && errorCode(error) === "ECONNRESET" ? 50 : undefined;
  return isOutage(error) ? error.retryAfterMs : undefined;
}
