/** Stands where a load balancer would, on loopback in front of the lab's API server, and misbehaves on request. */
import { once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import { Agent, createServer, request, type Server } from "node:https";
import type { Socket } from "node:net";
import type { TLSSocket } from "node:tls";
import { createAuthority, issueCertificate } from "../cluster/certificates.ts";
import type { Credential } from "../cluster/client.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { kubeconfigText } from "../cluster/kubeconfig.ts";
import { freePort } from "../support/ports.ts";

export interface Exchange {
  readonly method: string;
  readonly url: string;
  readonly authorization: string | undefined;
  /** By `performance.now()`. */
  readonly at: number;
  /** The status that the client was given, once it has been. */
  status?: number;
}

export type Fault =
  /** A Status in place of the server's answer. `inStream` sends it as a watch does, after a 200. */
  | { readonly status: number; readonly retryAfterSeconds?: number; readonly inStream?: boolean }
  /** The server carries out the request, and the connection is reset before its answer. */
  | "lose the answer";

export type Filter = (exchange: Exchange) => boolean;

export const isWatch: Filter = ({ url }) => url.includes("watch=true");
export const isList: Filter = ({ url }) => url.includes("limit=");
/** A change to the cluster: neither the election nor a dry run. */
export const isWrite: Filter = ({ method, url }) => method !== "GET" && !/\/leases|dryRun=/.test(url);

export class FaultProxy {
  readonly url: string;
  readonly exchanges: Exchange[] = [];
  /** How many requests have met an injected fault. */
  injected = 0;
  caPem = "";
  readonly #cluster: Cluster;
  readonly #server: Server;
  /** Each connection, with the last request that it carried. */
  readonly #sockets = new Map<Socket, Exchange | undefined>();
  readonly #silenced = new Set<Socket>();
  readonly #upstreams = new Map<string, Agent>();
  #silences: Filter | undefined;
  #rules: { fault: Fault; filter: Filter; left: number }[] = [];

  private constructor(cluster: Cluster, port: number) {
    this.#cluster = cluster;
    this.url = `https://127.0.0.1:${port}`;
    const options = { requestCert: true, rejectUnauthorized: false, keepAliveTimeout: 90_000 };
    this.#server = createServer(options, (incoming, outgoing) => this.#handle(incoming, outgoing));
    this.#server.on("secureConnection", (socket) => {
      this.#sockets.set(socket, undefined);
      socket.on("close", () => [this.#sockets, this.#silenced].forEach((sockets) => sockets.delete(socket)));
    });
    this.rotateAuthority();
    this.#server.listen(port, "127.0.0.1");
  }

  static async start(cluster: Cluster): Promise<FaultProxy> {
    const proxy = new FaultProxy(cluster, await freePort());
    await once(proxy.#server, "listening");
    return proxy;
  }

  kubeconfigText(credential: Credential): string {
    return kubeconfigText(this.url, this.caPem, credential);
  }

  /** New connections are served with a certificate from a new CA. */
  rotateAuthority(): void {
    const authority = createAuthority("lab-proxy-ca");
    const subject = { commonName: "proxy", ipAddresses: ["127.0.0.1"] };
    this.caPem = authority.cert;
    this.#server.setSecureContext({ ...issueCertificate(subject, authority), ca: this.#cluster.signerPem });
  }

  /** The next `times` requests that pass the filter meet the fault. Gives a function that withdraws what is left. */
  inject(fault: Fault, filter: Filter = () => true, times = 1): () => void {
    const rule = { fault, filter, left: times };
    this.#rules.push(rule);
    return () => (rule.left = 0);
  }

  /** Closes the connections whose last request passes the filter. */
  cut(filter: Filter = () => true): void {
    for (const [socket, last] of this.#sockets) if (last && filter(last)) socket.destroy();
  }

  /** Until `restore`, a connection that carries such a request stays open and passes nothing either way. */
  silence(filter: Filter = () => true): void {
    this.#silences = filter;
    for (const [socket, last] of this.#sockets) if (last && filter(last)) this.#silenced.add(socket);
  }

  /** New connections work again. Those that were silenced stay so, unless they are cut. */
  restore({ cutSilenced = true } = {}): void {
    this.#silences = undefined;
    if (cutSilenced) for (const socket of this.#silenced) socket.destroy();
  }

  clearInjections(): void {
    this.#rules = [];
  }

  stop(): void {
    this.#server.close().closeAllConnections();
    for (const agent of this.#upstreams.values()) agent.destroy();
  }

  #handle(incoming: IncomingMessage, outgoing: ServerResponse): void {
    const { method = "", url = "", headers, socket } = incoming;
    const exchange: Exchange = { method, url, authorization: headers.authorization, at: performance.now() };
    this.exchanges.push(exchange);
    this.#sockets.set(socket, exchange);
    if (this.#silences?.(exchange)) this.#silenced.add(socket);
    const isSilenced = () => this.#silenced.has(socket);
    if (isSilenced()) return;

    const rule = this.#rules.find(({ filter, left }) => left > 0 && filter(exchange));
    if (rule !== undefined) {
      rule.left--;
      this.injected++;
    }
    if (typeof rule?.fault === "object") {
      exchange.status = rule.fault.status;
      return sendStatus(outgoing, rule.fault);
    }

    const cut = () => isSilenced() || socket.destroy();
    const agent = this.#upstreamFor(socket as TLSSocket);
    const upstream = request(this.#cluster.url + url, { method, headers, agent }, (answer) => {
      if (rule !== undefined) cut();
      if (rule !== undefined || isSilenced()) return;
      exchange.status = answer.statusCode;
      outgoing.writeHead(answer.statusCode!, answer.headers).flushHeaders();
      answer.on("data", (chunk) => isSilenced() || outgoing.write(chunk));
      answer.on("end", () => isSilenced() || outgoing.end()).on("error", cut);
    });
    incoming.pipe(upstream.on("error", cut));
    outgoing.on("close", () => outgoing.writableEnded || upstream.destroy());
  }

  /** A client certificate cannot be passed on, so the lab's signer issues the proxy one for the same subject. */
  #upstreamFor(socket: TLSSocket): Agent {
    const { CN = "", O = [] } = socket.authorized ? socket.getPeerCertificate().subject : {};
    const subject = { commonName: String(CN), groups: [O].flat() };
    const key = JSON.stringify(subject);
    if (!this.#upstreams.has(key)) {
      const pair = CN === "" ? {} : this.#cluster.issueClientCertificate(subject);
      this.#upstreams.set(key, new Agent({ keepAlive: true, ca: this.#cluster.caPem, ...pair }));
    }
    return this.#upstreams.get(key)!;
  }
}

function sendStatus(outgoing: ServerResponse, { status, retryAfterSeconds, inStream }: Exclude<Fault, string>): void {
  const object = { kind: "Status", code: status, message: `injected ${status}`, details: { retryAfterSeconds } };
  if (retryAfterSeconds !== undefined && !inStream) outgoing.setHeader("Retry-After", retryAfterSeconds);
  outgoing.writeHead(inStream ? 200 : status, { "Content-Type": "application/json" });
  outgoing.end(`${JSON.stringify(inStream ? { type: "ERROR", object } : object)}\n`);
}
