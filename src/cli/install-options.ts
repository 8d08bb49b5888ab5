/** The flags that `render` and `install` share. */
import { type Command, InvalidArgumentError, Option } from "commander";
import { CERTIFICATE_MODES, DEFAULT_ADMIT_BY } from "../api/config.ts";
import { PROOFS } from "../api/host.ts";
import { NAMESPACE } from "../api/names.ts";
import type { PolicyFlags } from "../install/cluster-networks.ts";
import { isImageReference } from "../install/images.ts";
import { parseDnsName } from "../net/dns-name.ts";
import { parseNetwork } from "../net/network.ts";

export interface InstallOptions extends PolicyFlags {
  readonly namespace?: string;
  readonly image?: string;
  readonly ignoreMirrors?: boolean;
  readonly nodePath?: string;
  readonly hostPools?: boolean;
}

type Parser<T> = (text: string) => T;

export function checked<T>(parse: Parser<T | undefined>, expected: string): Parser<T> {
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
export const network = checked(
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

const image = checked(
  (text) => (isImageReference(text) ? text : undefined),
  "an image with its registry, such as registry.example.com/ubi9/nodejs-24-minimal:latest",
);
const hostPath = checked(
  (text) => (/^(\/[\w.+@-]+)+$/.test(text) ? text : undefined),
  "an absolute path on the hosts, such as /usr/local/bin/node",
);

export function imageOption(): Option {
  return new Option("--image <ref>", 'the Node.js 24 image to run in (default: see "rollcall images")').argParser(
    image,
  );
}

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
    .option("--namespace <name>", `where the controller runs (default: ${NAMESPACE})`, dnsLabel)
    .addOption(imageOption())
    .option("--ignore-mirrors", "use the image although the cluster's mirrors cannot serve it")
    .option("--host-pools", "add the HostPool resource, and the rights to run its services")
    .option("--node-path <path>", "run the agent with a Node.js that is on the hosts, not in the image", hostPath);
}
