/** How a host is reached. Only text of these checked types is ever written into a config. */
import { ANNOTATIONS } from "../api/names.ts";
import { addressesOfType, type Machine, type Node } from "../api/objects.ts";
import { type Address, familyOf, parseAddress } from "../net/address.ts";
import { type DnsName, parseDnsName } from "../net/dns-name.ts";
import { findNetwork, type Network } from "../net/network.ts";
import { hostKeysIn, type SshKey } from "./ssh-key.ts";

export interface Endpoint {
  readonly name: DnsName;
  readonly address: Address;
}

export interface SshEndpoint extends Endpoint {
  readonly hostKeys: readonly SshKey[];
}

/** Gives nothing for a host that has no address in its status, or none in the network. */
export function endpointOf(host: string, holder: Machine | Node | undefined, network?: Network): Endpoint | undefined {
  const name = parseDnsName(host);
  const address = [...addressesOfType(holder, "InternalIP"), ...addressesOfType(holder, "ExternalIP")]
    .flatMap((text) => parseAddress(text) ?? [])
    .find((each) => network === undefined || findNetwork([network], each) !== undefined);
  return name === undefined || address === undefined ? undefined : { name, address };
}

export function withHostKeys(endpoint: Endpoint, machine: Machine | undefined): SshEndpoint {
  return { ...endpoint, hostKeys: hostKeysIn(machine?.metadata.annotations?.[ANNOTATIONS.sshHostKeys] ?? "") };
}

export function addressAndPort(address: Address, port: number): string {
  return familyOf(address) === "IPv6" ? `[${address}]:${port}` : `${address}:${port}`;
}

export function fileOf(lines: readonly string[]): string {
  return lines.map((line) => `${line}\n`).join("");
}
