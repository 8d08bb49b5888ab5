import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect, isIPv6, type Server, type Socket } from "node:net";
import { API_ON_NETWORK, type Cluster } from "../cluster/cluster.ts";
import { type Attachment, Machine, type MachineOptions } from "./machine.ts";
import { Namespaces } from "./namespaces.ts";

const BRIDGE = "br0";

/** A socket stays in the namespace where it was made, so a short-lived child makes it there and hands it over. */
const HAND_OVER_LISTENER = `
  const server = require("node:net").createServer();
  server.listen(Number(process.argv[1]), "::", () => process.send("listening", server, () => server.close()));
`;

/**
 * A bridge with 192.0.2.1/24 and 2001:db8::1/64, on which the cluster's API answers at port 6443. It lives in its own
 * namespace and leads nowhere else, so every test file can use the same addresses.
 */
export class Network {
  readonly cluster: Cluster;
  readonly apiUrl = `https://${API_ON_NETWORK.name}:${API_ON_NETWORK.port}`;
  /** The bridge's side, for running servers and nftables there. */
  readonly gateway: Namespaces;
  readonly #cleanups: (() => unknown)[] = [];
  readonly #apiConnections = new Set<Socket>();
  #apiState: "up" | "silent" = "up";
  #ports = 0;

  private constructor(cluster: Cluster, gateway: Namespaces) {
    this.cluster = cluster;
    this.gateway = gateway;
  }

  static async create(cluster: Cluster): Promise<Network> {
    const network = new Network(cluster, await Namespaces.create(["net"]));
    await network.gateway.ipBatch([
      // Without an address of its own, a bridge takes its lowest port's, and neighbours' caches go stale.
      `link add ${BRIDGE} address 02:00:00:00:00:01 type bridge mcast_snooping 0`,
      `address add ${API_ON_NETWORK.ipv4}/24 dev ${BRIDGE}`,
      `address add ${API_ON_NETWORK.ipv6}/64 dev ${BRIDGE} nodad`,
      `link set ${BRIDGE} up`,
    ]);
    const api = await network.listen(API_ON_NETWORK.port);
    api.on("connection", (socket) => network.#relayToApi(socket));
    return network;
  }

  /** A server in this process that machines reach at the bridge's addresses. */
  async listen(port: number): Promise<Server> {
    const [command, ...args] = this.gateway.command([process.execPath, "-e", HAND_OVER_LISTENER, String(port)]);
    const child = spawn(command!, args, { stdio: ["ignore", "ignore", "inherit", "ipc"] });
    let server: Server | undefined;
    child.once("message", (_, handle) => (server = handle as Server));
    await once(child, "close");
    if (server === undefined) throw new Error(`cannot listen on port ${port} of the lab's bridge`);
    this.#cleanups.push(() => server?.close());
    return server;
  }

  /** A silent API takes connections and never answers, like a load balancer with nothing behind it. */
  setApi(state: "up" | "silent"): void {
    this.#apiState = state;
    for (const socket of this.#apiConnections) socket.destroy();
  }

  /** Plugs a new link of these namespaces into the bridge. */
  async attach(inside: Namespaces, { link = "eth0", addresses, defaultRoute = true, mac }: Attachment): Promise<void> {
    const port = `port${this.#ports++}`;
    await this.gateway.ipBatch([
      `link add ${port} type veth peer name ${link} ${mac ? `address ${mac}` : ""} netns ${inside.pid}`,
      `link set ${port} master ${BRIDGE} up`,
    ]);
    const isV6 = (address: string) => isIPv6(address.split("/")[0]!);
    const withPrefix = (address: string) => (address.includes("/") ? address : `${address}/${isV6(address) ? 64 : 24}`);
    const routers = new Set(addresses.map((address) => (isV6(address) ? API_ON_NETWORK.ipv6 : API_ON_NETWORK.ipv4)));
    await inside.ipBatch([
      `link set ${link} up`,
      ...addresses.map((address) => `address add ${withPrefix(address)} dev ${link} ${isV6(address) ? "nodad" : ""}`),
      ...(defaultRoute ? [...routers].map((router) => `route add default via ${router} dev ${link} onlink`) : []),
    ]);
  }

  async createMachine(options: MachineOptions): Promise<Machine> {
    const machine = await Machine.create(this, options);
    this.onStop(() => machine.destroy());
    return machine;
  }

  onStop(cleanup: () => unknown): void {
    this.#cleanups.push(cleanup);
  }

  /** Destroys the machines too. */
  async stop(): Promise<void> {
    await Promise.all(this.#cleanups.splice(0).map(async (cleanup) => cleanup()));
    this.setApi("silent");
    await this.gateway.destroy();
  }

  #relayToApi(socket: Socket): void {
    this.#apiConnections.add(socket);
    socket.setNoDelay().on("error", () => {});
    socket.once("close", () => this.#apiConnections.delete(socket));
    if (this.#apiState === "silent") return;

    const { hostname, port } = new URL(this.cluster.url);
    const upstream = connect({ host: hostname.replace(/^\[|\]$/g, ""), port: Number(port), noDelay: true });
    upstream.on("error", () => socket.destroy());
    socket.once("close", () => upstream.destroy());
    socket.pipe(upstream).pipe(socket);
  }
}

export function startNetwork(cluster: Cluster): Promise<Network> {
  return Network.create(cluster);
}
