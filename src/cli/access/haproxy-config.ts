import type { Command } from "commander";
import { externalBalancer, type Wishes } from "../../access/external-balancer.ts";
import { haproxyConfig, type HaproxyOptions } from "../../access/haproxy.ts";
import { HOSTS } from "../../api/host.ts";
import { NODES } from "../../api/resources.ts";
import { listHostMachines } from "../../fleet/live/machine-kind.ts";
import { ignoring } from "../../kube/api-error.ts";
import { parseAddress } from "../../net/address.ts";
import { HOST_POOLS } from "../../pools/api/host-pool.ts";
import { command } from "../ui/command.ts";
import { checked, dnsLabel, listOf, network } from "../ui/options.ts";
import { printLines, warn } from "../ui/terminal.ts";
import { viewOf } from "../ui/view.ts";

const address = checked(parseAddress, "an IP address");
const poolAndRole = checked((text) => {
  const [, pool, role] = /^([-a-z0-9]+)\/([-a-z0-9]+)$/.exec(text) ?? [];
  return pool && role ? { pool, role } : undefined;
}, "POOL/ROLE, such as edge/ingress");

export function haproxyConfigCommand(): Command {
  return command("haproxy-config", "Print an external HAProxy's config: API, machine config, ingress and pools", [
    "rollcall haproxy-config > haproxy.cfg",
    "rollcall haproxy-config --ingress edge/ingress --bind 192.0.2.5",
  ])
    .option("--ingress <pool/role>", "send ports 80 and 443 to this role's active members", poolAndRole)
    .option("--pool <name>", "take the loadBalancer entries of this pool only; repeatable", listOf(dnsLabel))
    .option("--no-pool", "take no loadBalancer entries")
    .option("--bootstrap <address>", "the installer's bootstrap node, used while no master answers", address)
    .option("--bind <address>", "listen on this address (default: all)", address)
    .option("--network <cidr>", "use each host's address in this network (default: its primary one)", network)
    .action(run);
}

async function run(options: Wishes & HaproxyOptions, running: Command): Promise<void> {
  const kube = viewOf(running);
  const [hosts, machines, nodes, pools = []] = await Promise.all([
    kube.list(HOSTS),
    listHostMachines(kube),
    kube.list(NODES),
    kube.list(HOST_POOLS).catch(ignoring(404)),
  ]);
  const byName = new Map(machines.map((machine) => [machine.metadata.name, machine]));
  const { listeners, warnings } = externalBalancer({ hosts, machines: byName, nodes, pools }, options);
  printLines(haproxyConfig(listeners, { bind: options.bind }));
  warn(warnings);
}
