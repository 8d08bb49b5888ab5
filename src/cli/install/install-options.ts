/** The flags that `render` and `install` share. */
import { type Command, Option } from "commander";
import { CERTIFICATE_MODES } from "../../api/config.ts";
import { NAMESPACE } from "../../api/names.ts";
import { type Prometheus, PROMETHEUSES } from "../../install/manifests/monitoring.ts";
import type { PolicyFlags } from "../../install/site/cluster-networks.ts";
import { isImageReference } from "../../install/site/images.ts";
import { parseDnsName } from "../../net/dns-name.ts";
import { parseNetwork } from "../../net/network.ts";
import { admitByOption, checked, dnsLabel, listOf, network } from "../ui/options.ts";

export interface InstallOptions extends PolicyFlags {
  readonly namespace?: string;
  readonly image?: string;
  readonly ignoreMirrors?: boolean;
  readonly nodePath?: string;
  readonly hostPools?: boolean;
  readonly powerFencing?: boolean;
  readonly monitoring?: Prometheus | false;
}

const networkOrAddress = checked((text) => parseNetwork(text)?.cidr, "an address, or a network such as 192.0.2.0/24");
const domain = checked(parseDnsName, "a DNS name such as example.com");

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

export function withInstallOptions(command: Command): Command {
  return command
    .option("--machine-network <cidr>", "a network that holds the hosts' addresses; repeatable", listOf(network))
    .option(
      "--reserved-network <cidr>",
      "a network or VIP that no host may claim; repeatable",
      listOf(networkOrAddress),
    )
    .option("--external-ip-network <cidr>", "a network in which an ExternalIP is allowed", listOf(network))
    .option("--domain <name>", "a domain that holds the hosts' names; repeatable", listOf(domain))
    .addOption(admitByOption())
    .addOption(
      new Option("--certificates <approver>", "who approves kubelet's certificates").choices(CERTIFICATE_MODES),
    )
    .option("--lock-nodes", "let a kubelet write only under a name that a Host, a Machine or a Node already has")
    .option("--namespace <name>", `where the controller runs (default: ${NAMESPACE})`, dnsLabel)
    .addOption(imageOption())
    .option("--ignore-mirrors", "use the image even if the cluster's mirrors cannot serve it")
    .addOption(
      new Option(
        "--monitoring [prometheus]",
        "add a ServiceMonitor and alerts, for the user-workload or the platform Prometheus",
      )
        .choices(PROMETHEUSES)
        .preset("user"),
    )
    .option("--host-pools", "add the HostPool resource, and let the controller run the pools' services")
    .option("--power-fencing", "let the controller read the BMCs' Secrets, for pools with fencing: PowerOff")
    .option("--node-path <path>", "run the agent with a Node.js that is on the hosts, not in the image", hostPath);
}
