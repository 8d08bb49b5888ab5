import { once } from "node:events";
import { createServer, type Server } from "node:http";

export interface BindAddress {
  readonly host: string | undefined;
  readonly port: number;
}

/** Each path's handler gives the body, or nothing for 503. */
export type Routes = Readonly<Record<string, () => Promise<string | undefined> | string | undefined>>;

export async function serve(address: BindAddress, routes: Routes): Promise<Server> {
  const server = createServer((request, response) => {
    const path = request.url?.split("?")[0] ?? "";
    const answer = (status: number, body: string) =>
      void response.writeHead(status, { "Content-Type": "text/plain; version=0.0.4; charset=utf-8" }).end(body);
    if (!Object.hasOwn(routes, path)) return answer(404, "not found\n");
    Promise.resolve()
      .then(() => routes[path]?.())
      .then(
        (body) => answer(body === undefined ? 503 : 200, body ?? "not ready\n"),
        () => answer(500, "failed\n"),
      );
  });
  await once(server.listen(address), "listening").catch((cause: unknown) => {
    throw new Error(`cannot listen on port ${address.port}: choose another bind address, or 0 for none`, { cause });
  });
  return server.unref();
}
