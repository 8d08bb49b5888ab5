import { type Address, reverseName } from "../../src/net/address.ts";
import { type DnsName, firstLabel, parseDnsName } from "../../src/net/dns-name.ts";
import type { Disk } from "../host/disk.ts";
import { askDns, readHostsFile } from "./resolver.ts";

/**
 * The host's name under a domain: its own if it has one, else from /etc/hosts, else from a PTR record. Gives `null`
 * if there is none, and `undefined` if DNS did not say, so that an outage does not take a known name away.
 */
export async function discoverFqdn(
  disk: Disk,
  nodeName: string,
  address: Address | undefined,
): Promise<DnsName | null | undefined> {
  if (nodeName.includes(".")) return parseDnsName(nodeName) ?? null;
  if (address === undefined) return undefined;
  // A PTR record often names the address, not the host: dhcp-192-0-2-7.example.test.
  const ownName = (names: readonly string[]) =>
    names.map(parseDnsName).find((name) => name?.includes(".") && firstLabel(name) === nodeName);

  const listed = ownName(readHostsFile(disk).flatMap((entry) => (entry.address === address ? entry.names : [])));
  if (listed !== undefined) return listed;
  const records = await askDns(disk, (dns) => dns.resolvePtr(reverseName(address)));
  return records && (ownName(records) ?? null);
}
