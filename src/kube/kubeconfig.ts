/** How the controller and the CLI find their cluster: as kubectl does, or from inside a pod. */
import { existsSync } from "node:fs";
import type { Agent } from "node:https";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { HttpsProxyAgent } from "https-proxy-agent";
import { getProxyForUrl } from "proxy-from-env";
import type { ConfigSource } from "./connection.ts";

export interface ClusterOptions {
  readonly kubeconfig?: string | undefined;
  readonly context?: string | undefined;
}

export function kubeconfigSource(options: ClusterOptions): ConfigSource {
  return { load: () => load(options), proxy };
}

function load({ kubeconfig, context }: ClusterOptions): KubeConfig {
  const usual = (process.env["KUBECONFIG"] || join(homedir(), ".kube", "config")).split(delimiter);
  const files = kubeconfig === undefined ? usual.filter((file) => existsSync(file)) : [kubeconfig];
  const config = new KubeConfig();
  if (files.length > 0) config.loadFromOptions(merge(files.map(read)));
  else if (process.env["KUBERNETES_SERVICE_HOST"]) config.loadFromCluster();
  else throw new Error(`found no kubeconfig at ${usual.join(" or ")}: log in with "oc login", or pass --kubeconfig`);

  if (context !== undefined) config.setCurrentContext(context);
  if (config.getCurrentCluster() === null) {
    const known = config.getContexts().map(({ name }) => name);
    const wanted = config.getCurrentContext() ? `context "${config.getCurrentContext()}"` : "current context";
    throw new Error(`${files.join(", ")} has no ${wanted}: pass --context with one of [${known.join(", ")}]`);
  }
  return config;
}

function read(file: string): KubeConfig {
  const config = new KubeConfig();
  try {
    config.loadFromFile(file);
  } catch (cause) {
    throw new Error(`cannot read the kubeconfig ${file}`, { cause });
  }
  return config;
}

/** The first file that has a name wins, as with kubectl. client-node's own merge throws on a repeated name. */
function merge(configs: KubeConfig[]): Parameters<KubeConfig["loadFromOptions"]>[0] {
  return {
    clusters: configs.flatMap((config) => config.clusters),
    users: configs.flatMap((config) => config.users),
    contexts: configs.flatMap((config) => config.contexts),
    currentContext: configs.find((config) => config.currentContext)?.currentContext ?? "",
  };
}

function proxy(config: KubeConfig): Agent | undefined {
  const { server = "", proxyUrl } = config.getCurrentCluster() ?? {};
  const isLoopback = /^(localhost|127(\.\d+){3}|\[::1\])$/.test(new URL(server).hostname);
  const url = proxyUrl || (isLoopback ? "" : getProxyForUrl(server));
  if (url.startsWith("socks")) throw new Error("SOCKS proxies are not supported: use an HTTP proxy, or forward a port");
  return url ? (new HttpsProxyAgent(url, { keepAlive: true }) as unknown as Agent) : undefined;
}
