import { setMaxListeners } from "node:events";
import type { Log } from "../runtime/log.ts";
import { describeError } from "../runtime/text.ts";
import { Throttle } from "../runtime/throttle.ts";
import { type ConfigSource, connect, type Connection } from "./connection.ts";

const RELOAD_CREDENTIALS_MS = 60_000;
const WARNINGS = { burst: 1, everyMs: 5 * 60_000 };

/** The credentials, the pool of connections and the server's clock, which several transports may share. */
export class Session {
  readonly #source: ConfigSource;
  readonly #log: Pick<Log, "warn"> | undefined;
  readonly #warnings = new Throttle(WARNINGS);
  #current: Connection | undefined;
  #next: Promise<Connection> | undefined;
  #reloadAt = 0;
  #closing = new AbortController();
  /** The server's clock minus our monotonic one. */
  #clockOffsetMs: number | undefined;

  constructor(source: ConfigSource, log?: Pick<Log, "warn">) {
    this.#log = log;
    this.#source = source;
  }

  /** Aborts at the next `close`. */
  get closing(): AbortSignal {
    setMaxListeners(0, this.#closing.signal);
    return this.#closing.signal;
  }

  connection(): Promise<Connection> {
    if (this.#next === undefined || performance.now() >= this.#reloadAt) {
      this.#reloadAt = performance.now() + RELOAD_CREDENTIALS_MS;
      this.#next = this.#reload();
    }
    return this.#next;
  }

  /** Has the next call read the token and the CA afresh. */
  doubtCredentials(): void {
    this.#reloadAt = 0;
  }

  noteServerTime(dateHeader = ""): void {
    const time = Date.parse(dateHeader);
    if (!Number.isNaN(time)) this.#clockOffsetMs = time - performance.now();
  }

  serverNow(): Date {
    return this.#clockOffsetMs === undefined ? new Date() : new Date(performance.now() + this.#clockOffsetMs);
  }

  close(): void {
    this.#closing.abort();
    this.#closing = new AbortController();
    this.#current?.options.agent.destroy();
  }

  async #reload(): Promise<Connection> {
    try {
      this.#current = await connect(this.#source, this.#current);
    } catch (error) {
      // As in client-go, what we have stays in use while its file is being rewritten.
      if (this.#current === undefined) {
        this.doubtCredentials();
        throw error;
      }
      if (this.#warnings.take()) {
        this.#log?.warn("cannot reload the credentials, keeping the old ones", { error: describeError(error) });
      }
    }
    return this.#current;
  }
}
