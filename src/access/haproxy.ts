/** HAProxy's config, for a pool's own balancer and for an external one alike. */
import type { Address } from "../net/address.ts";
import type { HealthCheck, LoadBalancer } from "../pools/api/services.ts";
import { addressAndPort, type Endpoint } from "./endpoint.ts";

export interface Listener {
  readonly name: string;
  readonly port: number;
  readonly targetPort: number;
  readonly healthCheck?: HealthCheck | undefined;
  readonly servers: readonly Endpoint[];
  /** Gets traffic only while no server is up. */
  readonly backup?: Endpoint | undefined;
}

export interface HaproxyOptions {
  /** Default: every IPv4 and IPv6 address. */
  readonly bind?: Address | undefined;
  /** Answers /healthz here for as long as HAProxy runs. */
  readonly monitorPort?: number;
  /** HAProxy sizes its tables by the limit on open files, which in a container can be a billion. Needs HAProxy 2.6. */
  readonly maxOpenFiles?: number;
}

const DEFAULTS = [
  "defaults",
  "  mode tcp",
  "  log global",
  "  balance leastconn",
  "  option redispatch 1",
  "  timeout connect 5s",
  // A watch or a shell can be idle for a long time, and must not be cut off.
  "  timeout client 1h",
  "  timeout server 1h",
  "  timeout client-fin 30s",
  "  timeout check 5s",
  "  default-server inter 2s fall 2 rise 2",
];

export function listenerOf(pool: string, entry: LoadBalancer, servers: readonly Endpoint[]): Listener {
  const { name, port, targetPort = port, healthCheck } = entry;
  return { name: `${pool}.${name}`, port, targetPort, healthCheck, servers };
}

export function haproxyConfig(listeners: readonly Listener[], options: HaproxyOptions): string[] {
  const { bind, monitorPort, maxOpenFiles } = options;
  const bindTo = (port: number) => `  bind ${bind === undefined ? `[::]:${port} v4v6` : addressAndPort(bind, port)}`;
  const monitor = (port: number) => ["", "frontend monitor", bindTo(port), "  mode http", "  monitor-uri /healthz"];
  return [
    "global",
    "  log stdout format raw daemon notice",
    ...(maxOpenFiles === undefined ? [] : [`  fd-hard-limit ${maxOpenFiles}`]),
    "",
    ...DEFAULTS,
    ...(monitorPort === undefined ? [] : monitor(monitorPort)),
    ...listeners.flatMap((listener) => ["", `listen ${listener.name}`, bindTo(listener.port), ...backend(listener)]),
  ];
}

function backend({ targetPort, healthCheck = {}, servers, backup }: Listener): string[] {
  const { type = "TCP", path = "/", port } = healthCheck;
  const check = `check${port === undefined ? "" : ` port ${port}`}${type === "HTTPS" ? " check-ssl verify none" : ""}`;
  const server = (name: string, address: Address) => `  server ${name} ${addressAndPort(address, targetPort)} ${check}`;
  return [
    ...(type === "TCP" ? [] : [`  option httpchk GET ${path}`]),
    ...servers.map(({ name, address }) => server(name, address)),
    // No Host has "_" in its name.
    ...(backup === undefined ? [] : [`${server(`_${backup.name}`, backup.address)} backup`]),
  ];
}
