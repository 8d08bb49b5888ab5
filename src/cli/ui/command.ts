/** What the commands have in common. */
import { Command } from "commander";
import { Kube } from "../../kube/client.ts";
import { type ClusterOptions, kubeconfigSource } from "../../kube/kubeconfig.ts";
import { Transport } from "../../kube/transport.ts";
import type { Fields } from "../../runtime/log.ts";
import { warn } from "./terminal.ts";

/** `usage` is the name with its arguments. Each example is a whole command line. */
export function command(usage: string, description: string, examples: readonly string[]): Command {
  const [name, ...args] = usage.split(" ");
  const made = new Command(name).description(description);
  if (args.length > 0) made.arguments(args.join(" "));
  return made.addHelpText("after", ["", "Examples:", ...examples.map((line) => `  ${line}`)].join("\n"));
}

/** A client for the cluster that `--kubeconfig` and `--context` name, before or after the command. */
export function clusterOf(running: Command): Kube {
  const log = { warn: (message: string, fields?: Fields) => warn([`${message}: ${fields?.["error"]}`]) };
  const options = running.optsWithGlobals<ClusterOptions & { dryRun?: boolean }>();
  const kube = new Kube(new Transport(kubeconfigSource(options), { log }));
  return options.dryRun ? kube.withCachedLists() : kube;
}
