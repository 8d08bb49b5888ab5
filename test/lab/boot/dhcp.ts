/** Real DHCP for a booted host: dnsmasq on the lab's bridge, and NetworkManager on the host. */
import { API_ON_NETWORK } from "../cluster/cluster.ts";
import type { Network } from "../hosts/network.ts";
import type { LabProcess } from "../support/processes.ts";
import { inlineFile } from "./ignition.ts";
import { osImage } from "./os-image.ts";

const CONNECTION =
  "[connection]\nid=eth0\ntype=ethernet\ninterface-name=eth0\n[ipv4]\nmethod=auto\n[ipv6]\nmethod=ignore\n";

export const NETWORK_MANAGER = {
  ignition: { version: "3.2.0" },
  storage: {
    files: [
      inlineFile("/etc/NetworkManager/system-connections/eth0.nmconnection", CONNECTION, 0o600),
      inlineFile("/etc/NetworkManager/NetworkManager.conf", "[main]\nplugins=keyfile\n[device]\nmanaged=true\n"),
    ],
  },
  systemd: {
    units: ["NetworkManager.service", "NetworkManager-wait-online.service"].map((name) => ({ name, enabled: true })),
  },
};

/** Leases one address, to whoever asks, and with it a hostname if there is one. */
export async function serveDhcp(network: Network, address: string, hostname?: string): Promise<LabProcess> {
  const server = network.gateway.spawn([
    "chroot",
    await osImage(),
    "dnsmasq",
    "--no-daemon",
    "--conf-file=",
    "--port=0",
    "--leasefile-ro",
    "--no-ping",
    "--dhcp-authoritative",
    `--dhcp-range=${address},${address}`,
    `--dhcp-option=option:router,${API_ON_NETWORK.ipv4}`,
    ...(hostname === undefined ? [] : [`--dhcp-option-force=12,${hostname}`]),
  ]);
  await server.waitForOutput(/IP range/);
  return server;
}
