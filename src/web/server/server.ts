/** The HTTP server of `rollcall ui`. */
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { InputError } from "../../api/input-error.ts";
import { errorCode } from "../../runtime/text.ts";
import { failureOf } from "../live/failure.ts";
import type { Asset } from "./assets.ts";
import { sendJson } from "./exchange.ts";
import { hasToken, isSecret, newSecret, SECURITY_HEADERS, whyForeign } from "./guard.ts";
import type { Route } from "./routes.ts";

export interface ServerOptions {
  /** 0 takes any free one. */
  readonly port: number;
  readonly assets: ReadonlyMap<string, Asset>;
  readonly routes: ReadonlyMap<string, Route>;
}

export interface RunningServer {
  readonly url: string;
  /** Leads to `url` once, and only soon. A browser's command line is there for every user of the machine to read. */
  launchUrl(): string;
  close(): void;
}

const LOOPBACK = "127.0.0.1";
const LAUNCH_WITHIN_MS = 60_000;

export async function startServer({ port, assets, routes }: ServerOptions): Promise<RunningServer> {
  const token = newSecret();
  let launch: { readonly code: string; readonly until: number } | undefined;

  async function answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const refuse = (status: number, message: string) => sendJson(response, status, failureOf(new Error(message)));
    const foreign = whyForeign(request);
    if (foreign !== undefined) return refuse(403, foreign);
    const { pathname, searchParams } = new URL(request.url ?? "", `http://${LOOPBACK}`);
    const asset = request.method === "GET" ? assets.get(pathname) : undefined;
    if (asset !== undefined) return void response.writeHead(200, { "Content-Type": asset.type }).end(asset.bytes);
    if (pathname === "/launch") {
      const isValid = launch && Date.now() < launch.until && isSecret(searchParams.get("code"), launch.code);
      if (isValid) launch = undefined;
      return void response.writeHead(303, { Location: isValid ? `/?token=${token}` : "/" }).end();
    }
    if (!hasToken(request, token)) return refuse(401, 'the token is wrong: use the URL that "rollcall ui" printed');
    const route = routes.get(`${request.method} ${pathname}`);
    return route === undefined ? refuse(404, "there is no such route") : route(request, response, searchParams);
  }

  const server = createServer((request, response) => {
    for (const [name, value] of Object.entries(SECURITY_HEADERS)) response.setHeader(name, value);
    answer(request, response).catch((error: unknown) => {
      if (response.headersSent) return void response.destroy();
      const failure = failureOf(error);
      sendJson(response, failure.isForbidden ? 403 : error instanceof InputError ? 400 : 500, failure);
    });
  });
  await once(server.listen(port, LOOPBACK), "listening").catch((cause: unknown) => {
    if (errorCode(cause) === "EADDRINUSE") throw new InputError(`port ${port} is in use: pass another --port, or none`);
    throw new Error(`cannot listen on port ${port}`, { cause });
  });

  const origin = `http://${LOOPBACK}:${(server.address() as AddressInfo).port}`;
  return {
    url: `${origin}/?token=${token}`,
    launchUrl() {
      launch = { code: newSecret(), until: Date.now() + LAUNCH_WITHIN_MS };
      return `${origin}/launch?code=${launch.code}`;
    },
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}
