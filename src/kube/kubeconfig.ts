/** How the controller and the CLI find their cluster: as kubectl does, or from inside a pod. */
import { existsSync, readFileSync } from "node:fs";
import type { Agent } from "node:https";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { HttpsProxyAgent } from "https-proxy-agent";
import { load as parseYaml } from "js-yaml";
import { refuseAliasBomb, refuseTooManyValues } from "../text/limits.ts";
import type { ConfigSource } from "./connection.ts";
import { proxyFromEnvironment } from "./proxy.ts";

export interface ClusterOptions {
  readonly kubeconfig?: string | undefined;
  readonly context?: string | undefined;
}

/** The part of a kubeconfig that client-node overlooks: it reads `token-file`, where kubectl has `tokenFile`. */
interface TokenFiles {
  readonly users?: readonly { readonly name: string; readonly user?: { readonly tokenFile?: string } }[];
}

export function kubeconfigSource({ kubeconfig, context }: ClusterOptions): ConfigSource {
  return {
    load() {
      const config = load({ kubeconfig, context });
      // An "oc login" in another terminal changes the current context, and must not change ours.
      context = config.getCurrentContext();
      return config;
    },
    proxy,
  };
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
  // With no user, client-node leaves out the cluster's CA too, and the error would blame the server's certificate.
  if (config.getCurrentUser() === null) {
    throw new Error(`context "${config.getCurrentContext()}" has no user: log in with "oc login"`);
  }
  return config;
}

function read(file: string): KubeConfig {
  const config = new KubeConfig();
  try {
    const text = readFileSync(file, "utf8");
    if (text.trim() === "") return config;
    refuseTooManyValues(text, file);
    const parsed = parseYaml(text);
    refuseAliasBomb(parsed, text, file);
    config.loadFromString(text);
    config.makePathsAbsolute(dirname(file));
    const { users } = parsed as TokenFiles;
    config.users = config.users.map((user, index) => {
      const tokenFile = users?.[index]?.user?.tokenFile;
      if (!tokenFile) return user;
      const path = resolve(dirname(file), tokenFile);
      // Read only for the user in use, since another context's file may be absent.
      return Object.defineProperty(user, "token", { get: () => readFileSync(path, "utf8").trim() });
    });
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
  const url = proxyUrl || proxyFromEnvironment(server, process.env) || "";
  if (url.startsWith("socks")) throw new Error("SOCKS proxies are not supported: use an HTTP proxy, or forward a port");
  return url ? (new HttpsProxyAgent(url, { keepAlive: true }) as unknown as Agent) : undefined;
}
