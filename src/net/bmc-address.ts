/** Where a BMC is, in the forms that Metal3 takes for Redfish. */
import { type Address, familyOf, parseAddress } from "./address.ts";
import { type DnsName, parseDnsName } from "./dns-name.ts";

export interface BmcAddress {
  readonly host: Address | DnsName;
  readonly port: number;
  /** Such as `/redfish/v1/Systems/1`. Without it, the BMC must have only one system. */
  readonly systemPath?: string | undefined;
}

/** `fault` is words that follow the address. It never repeats the text, which may hold a password. */
export type ParsedBmcAddress =
  | { readonly ok: true; readonly address: BmcAddress; /** The form to store. */ readonly text: string }
  | { readonly ok: false; readonly fault: string };

export const MAX_BMC_ADDRESS_LENGTH = 512;

const HTTPS_PORT = 443;
const SCHEME = "https|(redfish(-virtualmedia|-uefihttp)?|(idrac|ilo5)-(redfish|virtualmedia))([+]https)?";
const SYSTEM_PATH = /^\/redfish\/v1\/systems\/(?!\.+\/?$)[\w.~:%+-]{1,128}\/?$/i;
const NO_SYSTEM_PATH = /^(\/redfish(\/v1(\/systems)?)?)?\/?$/i;

/** What the API server checks. It keeps out other protocols and passwords, and leaves the rest to the parser. */
export const BMC_ADDRESS = new RegExp(
  `^((${SCHEME})://)?[-A-Za-z0-9.:\\[\\]]+(/[-A-Za-z0-9_.~:%+][-A-Za-z0-9_.~:%+/]*|/)?$`,
);

export function parseBmcAddress(typed: string): ParsedBmcAddress {
  const refuse = (fault: string) => ({ ok: false, fault }) as const;
  if (typed.length > MAX_BMC_ADDRESS_LENGTH) return refuse("is too long");
  if (typed.includes("@")) return refuse("holds a user name or a password: those belong in a Secret");
  const [, written, authority = "", path = ""] = /^(?:([^/]*):\/\/)?([^/]*)(.*)$/s.exec(typed.trim()) ?? [];
  const scheme = written?.toLowerCase();
  if (scheme !== undefined && !new RegExp(`^(${SCHEME})$`).test(scheme)) {
    return refuse(
      /(^|\+)http$/.test(scheme)
        ? "uses plain HTTP, which would show the password to the network: use redfish://"
        : "is not a Redfish address: use redfish://HOST",
    );
  }
  const endpoint = parseAuthority(authority);
  if (endpoint === undefined) return refuse("has no valid host and port: expected redfish://HOST[:PORT]");
  if (!isSystemPath(path) && !NO_SYSTEM_PATH.test(path)) return refuse("has a path other than /redfish/v1/Systems/ID");
  const address = { ...endpoint, systemPath: isSystemPath(path) ? path : undefined };
  return { ok: true, address, text: formatBmcAddress(address, scheme) };
}

function parseAuthority(text: string): Pick<BmcAddress, "host" | "port"> | undefined {
  const bare = parseAddress(text);
  if (bare !== undefined) return { host: bare, port: HTTPS_PORT };
  const [, bracketed, name = "", digits] = /^(?:\[(.*)\]|([^:]*))(?::(\d{1,5}))?$/.exec(text) ?? [];
  // A resolver would read a name that ends in a number, such as 10.1 or 010.0.0.1, as some other address.
  const isNumeric = /(^|\.)(\d[\d-]*|0x[0-9a-f]*)\.?$/i.test(name);
  const host = bracketed !== undefined || isNumeric ? parseAddress(bracketed ?? name) : parseDnsName(name);
  const port = Number(digits ?? HTTPS_PORT);
  return host === undefined || port < 1 || port > 65_535 ? undefined : { host, port };
}

export function isSystemPath(path: string): boolean {
  return SYSTEM_PATH.test(path);
}

/** `HOST:PORT`, as ssh takes it. Two addresses with the same one are the same BMC. */
export function hostAndPort({ host, port }: BmcAddress): string {
  return `${familyOf(host) === "IPv6" ? `[${host}]` : host}:${port}`;
}

/** The same without the usual port, for people. */
export function authorityOf(address: BmcAddress): string {
  return hostAndPort(address).replace(new RegExp(`:${HTTPS_PORT}$`), "");
}

export function formatBmcAddress(address: BmcAddress, scheme = "redfish"): string {
  return `${scheme}://${authorityOf(address)}${address.systemPath ?? ""}`;
}
