/** What the agent knows of its host without asking the network. Cheap enough to read again at every look for drift. */
import { hostname } from "node:os";
import type { Hardware } from "../../src/api/hardware.ts";
import { MAX_AGENT_ANNOTATION_LENGTH } from "../../src/api/names.ts";
import type { Family } from "../../src/net/address.ts";
import type { Disk } from "../host/disk.ts";
import { discoverAddresses, type NodeAddresses } from "./addresses.ts";
import { discoverHardware, discoverMtu } from "./hardware.ts";
import { readKubeletFlags } from "./kubelet-unit.ts";

export interface Facts extends NodeAddresses {
  /** The name under which kubelet will register. */
  readonly nodeName: string;
  readonly hostname: string;
  readonly hardware: Hardware;
  readonly mtu: string | undefined;
  /** Each as `<type> <base64>`. */
  readonly sshHostKeys: readonly string[];
}

export function discoverFacts(disk: Disk, clusterFamilies: readonly Family[] = []): Facts {
  const flags = readKubeletFlags(disk);
  const { addresses, isComplete } = discoverAddresses(disk, flags, clusterFamilies);
  return {
    nodeName: normalise(flags.hostnameOverride ?? hostname()),
    hostname: normalise(hostname()),
    addresses,
    isComplete,
    hardware: discoverHardware(disk),
    mtu: addresses[0] && discoverMtu(addresses[0]),
    sshHostKeys: discoverSshHostKeys(disk),
  };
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
