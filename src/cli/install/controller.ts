import type { Command } from "commander";
import { type ControllerOptions, withControllerFlags } from "../../controller/flags.ts";
import { machineKindOf } from "../../fleet/live/machine-kind.ts";
import { type ClusterOptions, kubeconfigSource } from "../../kube/kubeconfig.ts";
import { stopSignal } from "../../runtime/exit.ts";
import { clusterOf, command } from "../ui/command.ts";

export function controllerCommand(): Command {
  return withControllerFlags(
    command("controller", "Run the controller on this machine, as its Deployment does in the cluster", [
      "rollcall controller",
      "rollcall controller --observe-only --metrics-bind-address 0 --health-probe-bind-address 0",
    ]),
  ).action(run);
}

async function run(_: unknown, running: Command): Promise<void> {
  const options = running.optsWithGlobals<ControllerOptions & ClusterOptions>();
  const [{ Controller }, { createLog }] = await Promise.all([
    import("../../controller/controller.ts"),
    import("../../runtime/log.ts"),
  ]);
  const machines = await machineKindOf(clusterOf(running));
  await new Controller(kubeconfigSource(options), options, createLog("json", options.logLevel), machines).run(
    stopSignal(),
  );
}
