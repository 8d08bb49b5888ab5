/** The entry of the bundle `web.js`. */
import { once } from "node:events";
import { join } from "node:path";
import open from "open";
import { Kube } from "../../kube/client.ts";
import { type ClusterOptions, kubeconfigSource } from "../../kube/kubeconfig.ts";
import { Transport } from "../../kube/transport.ts";
import { stopSignal } from "../../runtime/exit.ts";
import { exitOnceFlushed } from "../../runtime/output.ts";
import { LiveFleet } from "../../web/live/live-fleet.ts";
import { readAssets } from "../../web/server/assets.ts";
import { routesFor } from "../../web/server/routes.ts";
import { startServer } from "../../web/server/server.ts";
import { reportFailure } from "../ui/failure.ts";
import { print, remark } from "../ui/terminal.ts";

export interface ServeOptions extends ClusterOptions {
  readonly port?: number;
  readonly jump?: string;
  readonly open: boolean;
}

/** Serves until Ctrl-C. It reports its own failure, because the caller's bundle has other copies of the error classes. */
export async function serve(options: ServeOptions): Promise<void> {
  await run(options).catch((error: unknown) => (process.exitCode = reportFailure(error)));
  exitOnceFlushed();
}

async function run(options: ServeOptions): Promise<void> {
  const source = kubeconfigSource(options);
  const config = source.load();
  const cluster = {
    context: config.getCurrentContext(),
    server: new URL(config.getCurrentCluster()?.server ?? "").host,
  };
  const kube = new Kube(new Transport(source));
  const fleet = new LiveFleet(kube, cluster);
  const assets = readAssets(join(__dirname, "page"));
  const server = await startServer({ port: options.port ?? 0, assets, routes: routesFor(kube, fleet, options.jump) });

  const stop = stopSignal();
  void fleet.run(stop);
  print(server.url);
  remark(`This page acts with your rights on ${cluster.server}, so keep its URL to yourself. Ctrl-C stops it.`);
  if (options.open) await openBrowser(server.launchUrl());
  if (!stop.aborted) await once(stop, "abort");
  server.close();
  kube.transport.close();
}

async function openBrowser(url: string): Promise<void> {
  const sayHow = () => remark("No browser could be started: open the URL yourself.");
  const opener = await open(url).catch(() => undefined);
  if (opener === undefined) sayHow();
  opener?.once("error", sayHow).once("exit", (code) => code && sayHow());
}
