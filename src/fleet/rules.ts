/** What the policy says about one address or one name, whoever claims it. */
import { type Refusal, refuse } from "../api/refusal.ts";
import { isReservedName } from "../host/names.ts";
import { type Address, unusableRange } from "../net/address.ts";
import { findNetwork, type Network } from "../net/network.ts";
import type { Policy } from "./policy.ts";

export function checkInternalIP(address: Address, policy: Policy): Refusal | undefined {
  const { machineNetworks } = policy;
  const isInside = machineNetworks.length === 0 || findNetwork(machineNetworks, address) !== undefined;
  const outside = () => `${address} is outside machineNetworks ${listed(machineNetworks)}`;
  return checkNotReserved(address, policy) ?? (isInside ? undefined : refuse("AddressOutsideNetworks", outside()));
}

export function checkExternalIP(address: Address, policy: Policy): Refusal | undefined {
  if (findNetwork(policy.externalIPNetworks, address) !== undefined) return checkNotReserved(address, policy);
  return refuse("ExternalIPDenied", `${address} is outside externalIPNetworks ${listed(policy.externalIPNetworks)}`);
}

export function checkName(name: string, policy: Policy): Refusal | undefined {
  if (isReservedName(name, policy.clusterDomain)) return refuse("NameReserved", `no node may be named ${name}`);
  const { domains } = policy;
  if (domains.length === 0 || !name.includes(".") || domains.some((domain) => name.endsWith(`.${domain}`))) {
    return undefined;
  }
  return refuse("NameOutsideDomains", `${name} is outside domains [${domains.join(", ")}]`);
}

function checkNotReserved(address: Address, policy: Policy): Refusal | undefined {
  const range = unusableRange(address);
  if (range !== undefined) return refuse("AddressReserved", `${address} is ${range}`);
  const reserved = findNetwork(policy.reservedNetworks, address);
  return reserved && refuse("AddressReserved", `${address} is in the reserved network ${reserved.cidr}`);
}

function listed(networks: readonly Network[]): string {
  const shown = networks.slice(0, 8).map(({ cidr }) => cidr);
  return `[${[...shown, ...(networks.length > shown.length ? ["..."] : [])].join(", ")}]`;
}
