import { type Command, Option } from "commander";
import { type Cluster, externalBalancer, type Wishes } from "../../access/external-balancer.ts";
import { haproxyConfig, type HaproxyOptions } from "../../access/haproxy.ts";
import { listedCluster } from "../../access/listed-cluster.ts";
import { HOSTS } from "../../api/host.ts";
import { NODES } from "../../api/resources.ts";
import { listHostMachines } from "../../fleet/live/machine-kind.ts";
import { ignoring } from "../../kube/api-error.ts";
import type { Kube } from "../../kube/client.ts";
import { parseAddress } from "../../net/address.ts";
import { HOST_POOLS } from "../../pools/api/host-pool.ts";
import { command } from "../ui/command.ts";
import { type InventoryOptions, withInventoryOptions } from "../ui/inventory-options.ts";
import { checked, dnsLabel, listOf, network } from "../ui/options.ts";
import { printLines, warn } from "../ui/terminal.ts";
import { viewOf } from "../ui/view.ts";

const address = checked(parseAddress, "an IP address");
const poolAndRole = checked((text) => {
  const [, pool, role] = /^([-a-z0-9]+)\/([-a-z0-9]+)$/.exec(text) ?? [];
  return pool && role ? { pool, role } : undefined;
}, "POOL/ROLE, such as edge/ingress");

export function haproxyConfigCommand(): Command {
  const haproxy = command(
    "haproxy-config",
    "Print an external HAProxy's config: API, machine config, ingress and pools",
    [
      "rollcall haproxy-config > haproxy.cfg",
      "rollcall haproxy-config --ingress edge/ingress --bind 192.0.2.5",
      "rollcall haproxy-config --inventory hosts.csv --bootstrap 192.0.2.9",
    ],
  )
    .option("--ingress <pool/role>", "send ports 80 and 443 to this role's active members", poolAndRole)
    .option("--pool <name>", "take the loadBalancer entries of this pool only; repeatable", listOf(dnsLabel))
    .option("--no-pool", "take no loadBalancer entries")
    .option("--bootstrap <address>", "the installer's bootstrap node, used while no master answers", address)
    .option("--bind <address>", "listen on this address (default: all)", address)
    .option("--network <cidr>", "use each host's address in this network (default: its primary one)", network)
    .addOption(
      new Option("--inventory <file>", "read the hosts and their addresses from a file, with no cluster").conflicts([
        "ingress",
        "pool",
      ]),
    );
  return withInventoryOptions(haproxy).action(run);
}

interface Options extends Wishes, HaproxyOptions, InventoryOptions {
  readonly inventory?: string;
}

async function run(options: Options, running: Command): Promise<void> {
  const { inventory } = options;
  const cluster = await (inventory === undefined
    ? readCluster(viewOf(running).withCachedLists())
    : readListed(inventory, options));
  const { listeners, warnings } = externalBalancer(cluster, options);
  printLines(haproxyConfig(listeners, { bind: options.bind }));
  warn(warnings);
}

async function readListed(file: string, options: InventoryOptions): Promise<Cluster> {
  const { loadInventory } = await import("../ui/inventory-file.ts");
  return listedCluster((await loadInventory(file, options)).map(({ host }) => host));
}

async function readCluster(kube: Kube): Promise<Cluster> {
  const [hosts, machines, nodes, pools = []] = await Promise.all([
    kube.list(HOSTS),
    listHostMachines(kube),
    kube.list(NODES),
    kube.list(HOST_POOLS).catch(ignoring(404)),
  ]);
  const byName = new Map(machines.map((machine) => [machine.metadata.name, machine]));
  return { hosts, machines: byName, nodes, pools };
}
