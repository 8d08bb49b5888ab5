/** The host's own /etc/hosts and name servers. Unlike getaddrinfo, this follows `--root` and can be cancelled. */
import { Resolver } from "node:dns/promises";
import { isIP } from "node:net";
import { type Address, parseAddress } from "../../src/net/address.ts";
import { errorCode } from "../../src/runtime/text.ts";
import type { Disk } from "../host/disk.ts";

const DEADLINE_MS = 1000;

export function readHostsFile(disk: Disk): { address: Address; names: string[] }[] {
  return fields(disk.read("/etc/hosts")).flatMap(([first = "", ...names]) => {
    const address = parseAddress(first);
    return address === undefined
      ? []
      : [{ address, names: names.map((name) => name.toLowerCase().replace(/\.$/, "")) }];
  });
}

/** Gives no records if there are none, and `undefined` if DNS did not say within a second. */
export async function askDns(disk: Disk, ask: (dns: Resolver) => Promise<string[]>): Promise<string[] | undefined> {
  const servers = resolverSettings(disk, "nameserver").flatMap(([server = ""]) => (isIP(server) ? [server] : []));
  if (servers.length === 0) return [];
  const resolver = new Resolver({ timeout: DEADLINE_MS / 2, tries: 1 });
  const deadline = setTimeout(() => resolver.cancel(), DEADLINE_MS);
  try {
    resolver.setServers(servers);
    return await ask(resolver);
  } catch (error) {
    return errorCode(error) === "ENOTFOUND" || errorCode(error) === "ENODATA" ? [] : undefined;
  } finally {
    clearTimeout(deadline);
  }
}

/** A name's addresses from /etc/hosts, or else from DNS under the first search domain that has any. */
export async function lookUp(disk: Disk, name: string): Promise<Address[]> {
  const listed = readHostsFile(disk).filter(({ names }) => names.includes(name));
  if (listed.length > 0) return listed.map(({ address }) => address);

  const searched = (resolverSettings(disk, "search", "domain").at(-1) ?? []).map((domain) => `${name}.${domain}`);
  const candidates = name.includes(".") ? [name, ...searched] : [...searched, name];
  const answers = await Promise.all(candidates.map((candidate) => addressRecords(disk, candidate)));
  return answers.find((addresses) => addresses.length > 0) ?? [];
}

async function addressRecords(disk: Disk, name: string): Promise<Address[]> {
  const records = await Promise.all([
    askDns(disk, (dns) => dns.resolve4(name)),
    askDns(disk, (dns) => dns.resolve6(name)),
  ]);
  return records.flat().flatMap((record = "") => parseAddress(record) ?? []);
}

function resolverSettings(disk: Disk, ...keywords: string[]): string[][] {
  const lines = fields(disk.read("/etc/resolv.conf"));
  return lines.filter(([keyword = ""]) => keywords.includes(keyword)).map(([, ...values]) => values);
}

function fields(text = ""): string[][] {
  return text.split("\n").map((line) => line.replace(/#.*/, "").trim().split(/\s+/));
}
