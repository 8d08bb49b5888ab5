import { Command, Option } from "commander";
import { HOST_MACHINES, machineKindNamed, OPENSHIFT_MACHINES } from "../api/machine-kind.ts";
import { type ClusterOptions, kubeconfigSource } from "../kube/kubeconfig.ts";
import { EXIT, SettingError, stopSignal } from "../runtime/exit.ts";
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
  .addOption(
    new Option("--machine-kind <kind>", "the kind that Rollcall was installed with")
      .choices([OPENSHIFT_MACHINES.kind, HOST_MACHINES.kind])
      .default(OPENSHIFT_MACHINES.kind),
  )
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? EXIT.done : EXIT.usage))
  .parse()
  .opts<ControllerOptions & ClusterOptions & { machineKind: string }>();

async function main(): Promise<void> {
  const machines = machineKindNamed(options.machineKind) ?? OPENSHIFT_MACHINES;
  await new Controller(kubeconfigSource(options), options, createLog("json", options.logLevel), machines).run(
    stopSignal(),
  );
}

main().catch((error: unknown) => {
  createLog("json", "error").error(describeError(error));
  process.exitCode = error instanceof SettingError ? EXIT.usage : EXIT.failed;
});
