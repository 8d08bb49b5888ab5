/** The flags that `render` and `install` share. */
import { type Command, InvalidArgumentError, Option } from "commander";
import { CERTIFICATE_MODES, type CertificateMode, DEFAULT_ADMIT_BY } from "../api/config.ts";
import { type Proof, PROOFS } from "../api/host.ts";
import { NAMESPACE } from "../api/names.ts";
import { parseDnsName } from "../net/dns-name.ts";
import { parseNetwork } from "../net/network.ts";

export interface InstallOptions {
  readonly machineNetwork?: string[];
  readonly reservedNetwork?: string[];
  readonly externalIpNetwork?: string[];
  readonly domain?: string[];
  readonly admitBy?: Proof[];
  readonly certificates?: CertificateMode;
  readonly namespace?: string;
}

type Parser<T> = (text: string) => T;

function checked<T>(parse: Parser<T | undefined>, expected: string): Parser<T> {
  return (text) => {
    const value = parse(text);
    if (value === undefined) throw new InvalidArgumentError(`Expected ${expected}.`);
    return value;
  };
}

/** The parser of an option that may be repeated, or hold several values between commas. */
export function listOf<T>(parse: Parser<T>): (text: string, earlier?: T[]) => T[] {
  return (text, earlier = []) => [...new Set([...earlier, ...text.split(",").map((each) => parse(each.trim()))])];
}

const networkOrAddress = checked((text) => parseNetwork(text)?.cidr, "an address, or a network such as 192.0.2.0/24");
const network = checked(
  (text) => (text.includes("/") ? parseNetwork(text)?.cidr : undefined),
  "a network such as 192.0.2.0/24",
);
const domain = checked(parseDnsName, "a DNS name such as example.com");
const proof = checked(
  (text) => PROOFS.find((each) => each.toLowerCase() === text.toLowerCase()),
  `any of ${PROOFS.join(", ")}`,
);
export const dnsLabel = checked(
  (text) => (parseDnsName(text) === text && !text.includes(".") ? text : undefined),
  "at most 63 lower-case letters, digits and '-'",
);

export function admitByOption(): Option {
  const description = `the proofs that admit a listed host (default: ${DEFAULT_ADMIT_BY.join(",")})`;
  return new Option("--admit-by <proofs>", description).argParser(listOf(proof));
}

export function withInstallOptions(command: Command): Command {
  return command
    .option("--machine-network <cidr>", "a network that holds the hosts' addresses; repeatable", listOf(network))
    .option("--reserved-network <cidr>", "one more network or VIP that no host may claim", listOf(networkOrAddress))
    .option("--external-ip-network <cidr>", "a network in which an ExternalIP is allowed", listOf(network))
    .option("--domain <name>", "a domain that holds the hosts' names; repeatable", listOf(domain))
    .addOption(admitByOption())
    .addOption(
      new Option("--certificates <approver>", "who approves kubelet's certificates").choices(CERTIFICATE_MODES),
    )
    .option("--namespace <name>", `where the controller runs (default: ${NAMESPACE})`, dnsLabel);
}
