import { Agent, type RequestOptions } from "node:https";
import { urlToHttpOptions } from "node:url";
import type { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { checkServerIdentity, secureContextFor } from "./trust.ts";

/** Where the API server is and who we are. `load` is called again to pick up a rotated token or CA. */
export interface ConfigSource {
  load(): KubeConfig;
  /** Gives the connection pool for a server that is reached through a proxy. */
  proxy?(config: KubeConfig): Agent | undefined;
}

export interface Connection {
  readonly server: string;
  readonly pathPrefix: string;
  readonly options: RequestOptions & { agent: Agent };
  /** Connections with equal TLS settings can share a pool. */
  readonly tlsSettings: string;
}

// Below the idle limits of the API server (90 s) and of common load balancers, so that they do not close first.
const IDLE_SOCKET_MS = 25_000;

/** client-node resolves the credentials. Its own agent opens a TLS connection for each request, so we bring a pool. */
export async function connect(source: ConfigSource, previous?: Connection): Promise<Connection> {
  const config = source.load();
  const server = config.getCurrentCluster()?.server;
  if (!server?.startsWith("https://")) throw new Error(`the kubeconfig names no https server in its current context`);
  // What a caller has read from one cluster must never be written to another.
  if (previous !== undefined && previous.server !== server) return previous;

  const resolved: RequestOptions = {};
  await config.applyToHTTPSOptions(resolved);
  const { ca, cert, key, servername, rejectUnauthorized = true, headers, auth } = resolved;
  const tlsSettings = [ca, cert, servername, rejectUnauthorized].map(String).join("\n");
  if (previous?.tlsSettings === tlsSettings) return { ...previous, options: { ...previous.options, headers, auth } };

  const url = new URL(server);
  const { hostname, port } = urlToHttpOptions(url);
  const agent = source.proxy?.(config) ?? new Agent({ keepAlive: true, timeout: IDLE_SOCKET_MS });
  // Given with a request instead, it would make Node.js open a new connection for each one.
  agent.options.checkServerIdentity = checkServerIdentity;
  const tls = { secureContext: secureContextFor({ ca, cert, key }), servername, rejectUnauthorized };
  const options = { hostname, port, agent, headers, auth, ...tls };
  return { server, pathPrefix: url.pathname.replace(/\/$/, ""), options, tlsSettings };
}
