import { Command } from "commander";
import { type ClusterOptions, kubeconfigSource } from "../kube/kubeconfig.ts";
import { EXIT, stopSignal } from "../runtime/exit.ts";
import { createLog } from "../runtime/log.ts";
import { describeError } from "../runtime/text.ts";
import { RELEASE } from "../runtime/version.ts";
import { Controller } from "./controller.ts";
import { type ControllerOptions, withControllerFlags } from "./flags.ts";

const options = withControllerFlags(new Command("controller.js"))
  .description("Rollcall's controller.")
  .version(RELEASE)
  .option("--kubeconfig <file>", "the kubeconfig to use, in place of the pod's account")
  .option("--context <name>", "the kubeconfig context to use")
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? EXIT.done : EXIT.usage))
  .parse()
  .opts<ControllerOptions & ClusterOptions>();

const log = createLog("json");

async function main(): Promise<void> {
  await new Controller(kubeconfigSource(options), options, log).run(stopSignal());
}

main().catch((error: unknown) => {
  log.error(describeError(error));
  process.exitCode = EXIT.failed;
});
