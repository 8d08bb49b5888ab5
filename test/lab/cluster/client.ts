import { Agent, request } from "node:https";
import { text } from "node:stream/consumers";
import type { KeyPair } from "./certificates.ts";

export type Credential = { readonly token: string } | KeyPair;

/** Tests look into objects of every kind, and assert their shape themselves. */
export type Json = any;

export interface Reply {
  readonly status: number;
  /** Parsed when the server sent JSON, else text. */
  readonly body: Json;
}

export interface RequestOptions {
  /** Default: a merge patch for PATCH, else JSON. */
  readonly contentType?: string;
  readonly headers?: Record<string, string>;
}

/** A bare Kubernetes client. It shares no code with the product, so a fault there cannot hide itself. */
export class Client {
  readonly #url: string;
  readonly #agent: Agent;
  readonly #headers: Record<string, string>;

  constructor(url: string, ca: string, credential: Credential) {
    this.#url = url;
    this.#agent = new Agent({ keepAlive: true, maxSockets: 32, ca, ...("token" in credential ? {} : credential) });
    this.#headers = "token" in credential ? { authorization: `Bearer ${credential.token}` } : {};
  }

  /** Never throws on a status. A string body is sent as it is. */
  request(method: string, path: string, body?: unknown, options: RequestOptions = {}): Promise<Reply> {
    const { contentType = method === "PATCH" ? "application/merge-patch+json" : "application/json" } = options;
    const payload = body === undefined || typeof body === "string" ? body : JSON.stringify(body);
    const framing =
      payload === undefined ? {} : { "content-type": contentType, "content-length": Buffer.byteLength(payload) };
    const headers = { ...this.#headers, ...framing, ...options.headers };
    return new Promise((resolve, reject) => {
      request(this.#url + path, { method, headers, agent: this.#agent }, (response) => {
        const isJson = response.headers["content-type"]?.startsWith("application/json");
        text(response)
          .then((content) => ({ status: response.statusCode!, body: isJson ? JSON.parse(content) : content }))
          .then(resolve, reject);
      })
        .on("error", reject)
        .end(payload);
    });
  }

  /** Undefined when there is no such object. */
  async get(path: string): Promise<Json> {
    const reply = await this.request("GET", path);
    return reply.status === 404 ? undefined : bodyOf(reply, "GET", path);
  }

  async list(path: string): Promise<Json[]> {
    return (await this.#succeed("GET", path)).items;
  }

  create(path: string, object: object): Promise<Json> {
    return this.#succeed("POST", path, object);
  }

  patch(path: string, mergePatch: object): Promise<Json> {
    return this.#succeed("PATCH", path, mergePatch);
  }

  delete(path: string): Promise<Json> {
    return this.#succeed("DELETE", path);
  }

  close(): void {
    this.#agent.destroy();
  }

  async #succeed(method: string, path: string, body?: object): Promise<Json> {
    return bodyOf(await this.request(method, path, body), method, path);
  }
}

function bodyOf({ status, body }: Reply, method: string, path: string): Json {
  if (status >= 300) throw new Error(`${method} ${path}: ${status} ${body?.message ?? body}`);
  return body;
}
