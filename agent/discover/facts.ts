/** What the agent knows of its host. Cheap enough for every check for changes: it asks DNS only where kubelet does. */
import { hostname } from "node:os";
import type { Board, Hardware } from "../../src/api/hardware.ts";
import { MAX_AGENT_ANNOTATION_LENGTH } from "../../src/api/names.ts";
import type { Family } from "../../src/net/address.ts";
import type { Disk } from "../host/disk.ts";
import { discoverAddresses, type NodeAddresses } from "./addresses.ts";
import { discoverFormerBoard } from "./former-board.ts";
import { discoverHardware, discoverMtu } from "./hardware.ts";
import { readAddresses } from "./kernel-network.ts";
import { type KubeletFlags, readKubeletFlags } from "./kubelet-unit.ts";

export interface Facts extends NodeAddresses {
  /** The name under which kubelet will register. */
  readonly nodeName: string;
  readonly hostname: string;
  readonly hardware: Hardware;
  readonly formerBoard: Board | undefined;
  readonly mtu: string | undefined;
  /** Each as `<type> <base64>`. */
  readonly sshHostKeys: readonly string[];
}

export async function discoverFacts(disk: Disk, clusterFamilies: readonly Family[] = []): Promise<Facts> {
  const flags = readKubeletFlags(disk);
  const nodeName = discoverNodeName(disk, flags);
  const onLinks = readAddresses();
  const found = await discoverAddresses(disk, { nodeName, nodeIP: flags.nodeIP }, onLinks, clusterFamilies);
  const hardware = discoverHardware(disk);
  return {
    nodeName,
    hostname: normalise(hostname()),
    ...found,
    hardware,
    formerBoard: discoverFormerBoard(disk, hardware),
    mtu: found.addresses[0] && discoverMtu(found.addresses[0], onLinks),
    sshHostKeys: discoverSshHostKeys(disk),
  };
}

export function discoverNodeName(disk: Disk, flags: KubeletFlags = readKubeletFlags(disk)): string {
  return normalise(flags.hostnameOverride ?? hostname());
}

function normalise(name: string): string {
  return name.trim().toLowerCase().replace(/\.$/, "");
}

function discoverSshHostKeys(disk: Disk): string[] {
  const files = disk.list("/etc/ssh").filter((name) => /^ssh_host_\w+_key\.pub$/.test(name));
  const keys = files.flatMap(
    (name) => /^[\w@.-]+ [A-Za-z0-9+/=]+/.exec(disk.read(`/etc/ssh/${name}`) ?? "")?.[0] ?? [],
  );
  // An annotation over the limit would be denied, and the addresses with it.
  return keys.filter((_, index) => keys.slice(0, index + 1).join("\n").length <= MAX_AGENT_ANNOTATION_LENGTH);
}
