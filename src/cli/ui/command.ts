/** What the commands have in common. */
import { Command } from "commander";
import { Kube } from "../../kube/client.ts";
import { type ClusterOptions, kubeconfigSource } from "../../kube/kubeconfig.ts";
import { Transport } from "../../kube/transport.ts";

/** `usage` is the name with its arguments. Each example is a whole command line. */
export function command(usage: string, description: string, examples: readonly string[]): Command {
  const [name, ...args] = usage.split(" ");
  const made = new Command(name).description(description);
  if (args.length > 0) made.arguments(args.join(" "));
  return made.addHelpText("after", ["", "Examples:", ...examples.map((line) => `  ${line}`)].join("\n"));
}

/** A client for the cluster that `--kubeconfig` and `--context` name, before or after the command. */
export function clusterOf(running: Command): Kube {
  return new Kube(new Transport(kubeconfigSource(running.optsWithGlobals<ClusterOptions>())));
}

/** The user name under which the API server knows us, for the record of a decision. */
export async function whoAmI(kube: Kube): Promise<string> {
  const review = await kube.transport.json<{ status?: { userInfo?: { username?: string } } }>({
    method: "POST",
    path: "/apis/authentication.k8s.io/v1/selfsubjectreviews",
    body: { apiVersion: "authentication.k8s.io/v1", kind: "SelfSubjectReview" },
  });
  return review.status?.userInfo?.username ?? "unknown";
}
