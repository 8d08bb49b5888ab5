/** Parsers for the values of flags. */
import { InvalidArgumentError, Option } from "commander";
import { DEFAULT_ADMIT_BY } from "../../api/config.ts";
import { PROOFS } from "../../api/host.ts";
import { parseDnsName } from "../../net/dns-name.ts";
import { parseNetwork } from "../../net/network.ts";
import { parseDurationMs } from "../../runtime/duration.ts";

type Parser<T> = (text: string) => T;

export function checked<T>(parse: Parser<T | undefined>, expected: string): Parser<T> {
  return (text) => {
    const value = parse(text);
    if (value === undefined) throw new InvalidArgumentError(`Expected ${expected}.`);
    return value;
  };
}

export function matching(pattern: RegExp, expected: string): Parser<string> {
  return checked((text) => (pattern.test(text) ? text : undefined), expected);
}

export const sshDestination = matching(/^(\w[\w.-]*@)?(\w[\w.-]*|\[[\da-f:.]+\])(:\d{1,5})?$/i, "[USER@]HOST[:PORT]");

/** The parser of an option that may be repeated, or hold several values between commas. */
export function listOf<T>(parse: Parser<T>): (text: string, earlier?: T[]) => T[] {
  return (text, earlier = []) => [...new Set([...earlier, ...text.split(",").map((each) => parse(each.trim()))])];
}

export const network = checked(
  (text) => (text.includes("/") ? parseNetwork(text)?.cidr : undefined),
  "a network such as 192.0.2.0/24",
);

export const dnsLabel = checked(
  (text) => (parseDnsName(text) === text && !text.includes(".") ? text : undefined),
  "at most 63 lower-case letters, digits and '-'",
);

const proof = checked(
  (text) => PROOFS.find((each) => each.toLowerCase() === text.toLowerCase()),
  `any of ${PROOFS.join(", ")}`,
);

export function admitByOption(): Option {
  const description = `the proofs that admit a listed host (default: ${DEFAULT_ADMIT_BY.join(",")})`;
  return new Option("--admit-by <proofs>", description).argParser(listOf(proof));
}

/** The parser of an option that may be repeated. */
export function repeated(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}

/** The parser of a duration option, which gives milliseconds. */
export function durationMs(text: string): number {
  const ms = parseDurationMs(text);
  if (ms === undefined) throw new InvalidArgumentError("Expected a duration such as 90s, 10m or 24h.");
  return ms;
}
