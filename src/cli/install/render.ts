import { type Command, Option } from "commander";
import { machineKindNamed } from "../../api/machine-kind.ts";
import { command } from "../ui/command.ts";
import { withInventoryOptions } from "../ui/inventory-options.ts";
import { checked, dnsLabel, listOf } from "../ui/options.ts";
import { withInstallOptions } from "./install-options.ts";
import type { RenderOptions } from "./render-action.ts";

export function renderCommand(): Command {
  const render = command("render", "Write Rollcall's manifests into an installer's directory", [
    "rollcall render --dir ./cluster --inventory hosts.csv",
    "rollcall render --dir ./cluster --machine-network 192.0.2.0/24 --pool storage",
    "rollcall render --dir ./gitops --controller-only",
  ])
    .requiredOption("--dir <dir>", "the installer's directory; the files go into its openshift/")
    .option("--inventory <file>", 'the hosts to expect, in any form that "rollcall inventory check" reads');
  const controllerOnly = new Option(
    "--controller-only",
    "leave out the agent, and serve only Machines that something else annotates",
  );
  return withInstallOptions(withInventoryOptions(render))
    .option("--pool <name>", "a custom MachineConfigPool that also gets the agent; repeatable", listOf(dnsLabel))
    .option("--openshift-version <x.y>", "the version to render for (default: the one in the installer's log)")
    .option(
      "--machine-kind <kind>",
      "Machine, or HostMachine for platform baremetal or no Machine API (default: chosen from the install config)",
      checked(machineKindNamed, "Machine or HostMachine"),
    )
    .addOption(controllerOnly.conflicts(["pool", "nodePath", "hostPools", "lockNodes"]))
    .action(async (options: RenderOptions) => (await import("./render-action.ts")).render(options));
}
