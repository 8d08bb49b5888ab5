/** Chooses the proxy for an API server by Go's rules, so that an environment that suits kubectl suits us. */
import { BlockList, isIP } from "node:net";

const NEVER_PROXIED = /^(localhost|127(\.\d+){3}|::1)$/;

export function proxyFromEnvironment(server: string, env: NodeJS.ProcessEnv): string | undefined {
  const proxy = env["HTTPS_PROXY"] || env["https_proxy"];
  const { hostname, port } = new URL(server);
  const host = unbracketed(hostname);
  const exceptions = (env["NO_PROXY"] || env["no_proxy"] || "").toLowerCase().split(",");
  const isDirect = NEVER_PROXIED.test(host) || exceptions.some((entry) => covers(entry.trim(), host, port || "443"));
  if (!proxy || isDirect) return undefined;
  return proxy.includes("://") ? proxy : `http://${proxy}`;
}

function covers(entry: string, host: string, port: string): boolean {
  if (entry === "*") return true;
  const [, name = entry, onlyPort = port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
  if (name === "" || onlyPort !== port) return false;
  if (isIP(host)) return isInNetwork(host, unbracketed(name));
  // "example.test" covers that name and those below it; ".example.test" and "*.example.test" only those below.
  const domain = name.replace(/^\*\./, ".");
  return host === domain || host.endsWith(domain.startsWith(".") ? domain : `.${domain}`);
}

function isInNetwork(address: string, network: string): boolean {
  const [family, bits] = isIP(address) === 4 ? (["ipv4", 32] as const) : (["ipv6", 128] as const);
  const [base = "", length = `${bits}`] = network.split("/");
  if (isIP(base) !== isIP(address) || !/^\d+$/.test(length) || Number(length) > bits) return false;
  const list = new BlockList();
  list.addSubnet(base, Number(length), family);
  return list.check(address, family);
}

function unbracketed(host: string): string {
  return host.replace(/^\[(.*)\]$/, "$1");
}
