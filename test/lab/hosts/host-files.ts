import { randomUUID } from "node:crypto";
import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { API_ON_NETWORK } from "../cluster/cluster.ts";

export interface Firmware {
  readonly serial?: string;
  /** Default: a random one. */
  readonly uuid?: string;
}

/** Writes in place, so that a bind mount of the file sees the change. Keys are paths under `root`. */
export async function writeFiles(root: string, files: Record<string, string>, mode = 0o644): Promise<void> {
  for (const [path, content] of Object.entries(files)) {
    await mkdir(dirname(join(root, path)), { recursive: true });
    await writeFile(join(root, path), content, { mode });
  }
}

/** The firmware's tables, as the kernel shows them under `folder`. */
export function firmwareFiles({ serial, uuid = randomUUID() }: Firmware, folder = "sys/class/dmi/id") {
  return {
    [`${folder}/sys_vendor`]: "Example Systems\n",
    [`${folder}/product_name`]: "Lab 1U\n",
    [`${folder}/product_uuid`]: `${uuid}\n`,
    ...(serial !== undefined && { [`${folder}/product_serial`]: `${serial}\n` }),
  };
}

/** The API's name resolves, and every other lookup is refused at once. */
export function resolverFiles() {
  const { name, ipv4, ipv6 } = API_ON_NETWORK;
  return {
    "etc/hosts": `127.0.0.1 localhost\n::1 localhost\n${ipv4} ${name}\n${ipv6} ${name}\n`,
    "etc/resolv.conf": "nameserver 127.0.0.1\n",
  };
}

/** What OpenShift's nodeip-configuration.service leaves behind. */
export function nodeIpFiles(nodeIPs: readonly string[]) {
  const byFamily = nodeIPs.map((ip) => [`run/nodeip-configuration/${ip.includes(":") ? "ipv6" : "ipv4"}`, ip] as const);
  return {
    "etc/systemd/system/kubelet.service.d/20-nodenet.conf": `[Service]\nEnvironment="KUBELET_NODE_IP=${nodeIPs[0]}" "KUBELET_NODE_IPS=${nodeIPs.join(",")}"\n`,
    "run/nodeip-configuration/primary-ip": nodeIPs[0]!,
    ...Object.fromEntries(byFamily),
  };
}
