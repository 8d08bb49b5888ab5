import { Resolver } from "node:dns/promises";
import { isIP } from "node:net";
import { type Address, parseAddress, reverseName } from "../../src/net/address.ts";
import { type DnsName, firstLabel, parseDnsName } from "../../src/net/dns-name.ts";
import { errorCode } from "../../src/runtime/text.ts";
import type { Disk } from "../host/disk.ts";

const DEADLINE_MS = 1000;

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

  const entries = fields(disk.read("/etc/hosts")).filter(([first = ""]) => parseAddress(first) === address);
  const listed = ownName(entries.flat());
  if (listed !== undefined) return listed;

  const nameservers = fields(disk.read("/etc/resolv.conf")).filter(([keyword]) => keyword === "nameserver");
  const servers = nameservers.map(([, server = ""]) => server).filter((server) => isIP(server) !== 0);
  if (servers.length === 0) return null;
  // Unlike getaddrinfo, this resolver can be cancelled, so a silent server cannot keep the process alive.
  const resolver = new Resolver({ timeout: DEADLINE_MS / 2, tries: 1 });
  const deadline = setTimeout(() => resolver.cancel(), DEADLINE_MS);
  try {
    resolver.setServers(servers);
    return ownName(await resolver.resolvePtr(reverseName(address))) ?? null;
  } catch (error) {
    return errorCode(error) === "ENOTFOUND" || errorCode(error) === "ENODATA" ? null : undefined;
  } finally {
    clearTimeout(deadline);
  }
}

function fields(text = ""): string[][] {
  return text.split("\n").map((line) => line.replace(/#.*/, "").trim().split(/\s+/));
}
