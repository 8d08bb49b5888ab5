/** One kept-alive HTTP connection to a BMC, made anew when the BMC closes it and checked against the pin each time. */
import { Agent, type ClientRequest, type IncomingHttpHeaders, type IncomingMessage, request } from "node:http";
import type { Duplex } from "node:stream";
import { authorityOf, type BmcAddress } from "../net/bmc-address.ts";
import { errorCode } from "../runtime/text.ts";
import { BmcError } from "./bmc-error.ts";
import { connectionFailure, connectPinned, noAnswer } from "./pinned-tls.ts";
import type { Route } from "./route.ts";

export interface Call {
  readonly method: "GET" | "POST";
  readonly path: string;
  readonly authorization?: string | undefined;
  readonly body?: object | undefined;
}

export interface Reply {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  /** Undefined unless the reply is JSON. */
  readonly body: unknown;
}

const REPLY_TIMEOUT_MS = 30_000;
const MAX_REPLY_BYTES = 1024 * 1024;

/** A plain HTTP agent, because the one for HTTPS resumes sessions. Its sockets are TLS all the same. */
class PinnedAgent extends Agent {
  readonly #connect: () => Promise<Duplex>;

  constructor(connect: () => Promise<Duplex>) {
    super({ keepAlive: true, maxSockets: 1 });
    this.#connect = connect;
  }

  override createConnection(_: unknown, done: (error: Error | null, socket: Duplex) => void): undefined {
    this.#connect().then((socket) => done(null, socket), done as (error: unknown) => void);
  }
}

export class Connection {
  readonly #authority: string;
  readonly #agent: Agent;
  readonly #signal: AbortSignal | undefined;

  constructor(address: BmcAddress, pin: string, route: Route, signal?: AbortSignal) {
    this.#authority = authorityOf(address);
    this.#agent = new PinnedAgent(() => connectPinned(address, pin, route));
    this.#signal = signal;
  }

  async send(call: Call): Promise<Reply> {
    const timeout = AbortSignal.timeout(REPLY_TIMEOUT_MS);
    const sent = this.#start(call, this.#signal ? AbortSignal.any([timeout, this.#signal]) : timeout);
    try {
      const response = await new Promise<IncomingMessage>((resolve, reject) => {
        sent.on("response", resolve).on("error", reject);
      });
      return { status: response.statusCode ?? 0, headers: response.headers, body: await readJson(response) };
    } catch (error) {
      sent.destroy();
      this.#signal?.throwIfAborted();
      // A BMC may close an idle connection just as it is used again.
      const wasStale = sent.reusedSocket && errorCode(error) === "ECONNRESET" && !timeout.aborted;
      if (wasStale && call.method === "GET") return this.send(call);
      throw timeout.aborted ? noAnswer(REPLY_TIMEOUT_MS) : connectionFailure(error);
    }
  }

  close(): void {
    this.#agent.destroy();
  }

  #start({ method, path, authorization, body }: Call, signal: AbortSignal): ClientRequest {
    const headers = {
      Host: this.#authority,
      Accept: "application/json",
      "OData-Version": "4.0",
      ...(authorization && { Authorization: authorization }),
      ...(body && { "Content-Type": "application/json" }),
    };
    return request({ agent: this.#agent, method, path, headers, signal }).end(body && JSON.stringify(body));
  }
}

async function readJson(response: IncomingMessage): Promise<unknown> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > MAX_REPLY_BYTES) throw new BmcError("BadReply", "the BMC's reply is larger than 1 MiB");
    chunks.push(chunk);
  }
  try {
    return JSON.parse(new TextDecoder().decode(Buffer.concat(chunks)));
  } catch {
    return undefined;
  }
}
