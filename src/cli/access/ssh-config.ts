import type { Command } from "commander";
import { endpointOf, withHostKeys } from "../../access/endpoint.ts";
import { knownHosts, sshConfig } from "../../access/ssh-config.ts";
import { HOSTS } from "../../api/host.ts";
import { listHostMachines } from "../../fleet/live/machine-kind.ts";
import { activePin, stateOf } from "../../host/state.ts";
import { parseNetwork } from "../../net/network.ts";
import { DEFAULT_SSH_USER, SSH_USER } from "../../pools/api/services.ts";
import { someOf } from "../../text/lists.ts";
import { command } from "../ui/command.ts";
import { checked, matching, network, repeated, sshDestination } from "../ui/options.ts";
import { printLines, remark, warn } from "../ui/terminal.ts";
import { viewOf } from "../ui/view.ts";

interface SshConfigOptions {
  readonly selector?: string;
  readonly knownHosts?: boolean;
  readonly knownHostsFile: string;
  readonly user: string;
  readonly port?: number;
  readonly identity?: readonly string[];
  readonly jump?: string;
  readonly network?: string;
}

const path = matching(/^[^"\\$\p{C}]+$/u, 'a path with no ", $ or control code, and / between its folders');
const paths = (text: string, earlier?: string[]) => repeated(path(text), earlier);
const user = matching(SSH_USER, "a user name such as core");
const port = checked((text) => (/^[1-9]\d*$/.test(text) && +text <= 65_535 ? +text : undefined), "1 to 65535");

export function sshConfigCommand(): Command {
  return command("ssh-config", "Print an SSH config, or known_hosts, for every admitted host", [
    "rollcall ssh-config > ~/.ssh/rollcall_config",
    "rollcall ssh-config --known-hosts > ~/.ssh/rollcall_known_hosts",
    "rollcall ssh-config --jump jump@w01.example.com:30022 --identity ~/.ssh/cluster",
  ])
    .option("--known-hosts", "print the host keys that the agents reported, in place of the config")
    .option("--known-hosts-file <path>", "where the config looks for those keys", path, "~/.ssh/rollcall_known_hosts")
    .option("-l, --selector <selector>", "only Hosts with these labels")
    .option("--user <name>", "the user on the hosts", user, DEFAULT_SSH_USER)
    .option("--port <port>", "the port of the hosts' sshd", port)
    .option("--identity <path>", "a private key; repeatable", paths)
    .option("--jump <destination>", "reach the hosts through this jump host", sshDestination)
    .option("--network <cidr>", "use each host's address in this network (default: its primary one)", network)
    .action(run);
}

async function run(options: SshConfigOptions, running: Command): Promise<void> {
  const kube = viewOf(running).withCachedLists();
  const [hosts, machines] = await Promise.all([
    kube.list(HOSTS, { labelSelector: options.selector }),
    listHostMachines(kube),
  ]);
  const machineOf = new Map(machines.map((machine) => [machine.metadata.name, machine]));
  const admitted = hosts.filter((host) => activePin(stateOf({ host }))).map(({ metadata }) => metadata.name);
  const within = parseNetwork(options.network ?? "");
  const found = admitted.map((name) => ({ name, endpoint: endpointOf(name, machineOf.get(name), within) }));
  const endpoints = found.flatMap(({ name, endpoint }) =>
    endpoint ? withHostKeys(endpoint, machineOf.get(name)) : [],
  );

  const settings = { ...options, identityFiles: options.identity ?? [] };
  printLines(options.knownHosts ? knownHosts(endpoints) : sshConfig(endpoints, settings));
  if (admitted.length === 0) remark("No admitted host was found.");
  const warnOf = (what: string, those: readonly { name: string }[]) =>
    those.length > 0 && warn([`${what}: ${someOf(those.map(({ name }) => name))}`]);
  warnOf(
    `these hosts are left out, with no validated address${within ? ` in ${within.cidr}` : ""}`,
    found.filter(({ endpoint }) => endpoint === undefined),
  );
  warnOf(
    "ssh will refuse these hosts, which reported no SSH host key",
    endpoints.filter(({ hostKeys }) => hostKeys.length === 0),
  );
}
