import { type Command, Option } from "commander";
import { clusterOf, command } from "../ui/command.ts";
import { withConfirmOptions } from "../ui/confirm.ts";
import { dnsLabel, listOf } from "../ui/options.ts";
import type { ClusterInstallOptions } from "./install-action.ts";
import { withInstallOptions } from "./install-options.ts";

export function installCommand(): Command {
  const observeOnly = new Option("--observe-only", "let the controller only read, and report what it would change");
  const install = command("install", "Install or upgrade Rollcall on a running cluster", [
    "rollcall install --observe-only",
    "rollcall install --machine-network 192.0.2.0/24",
    "rollcall install --agent worker --agent master --dry-run",
  ])
    .option("--agent <pool>", "also put the agent on a MachineConfigPool's nodes; repeatable", listOf(dnsLabel))
    .addOption(observeOnly.conflicts("agent"));
  withInstallOptions(install).option("--no-monitoring", "add no ServiceMonitor and no alerts");
  install.option("--no-host-pools", "take back the rights that an earlier --host-pools gave");
  install.option("--no-power-fencing", "take back the right that an earlier --power-fencing gave");
  return withConfirmOptions(install).action(async (options: ClusterInstallOptions, running: Command) =>
    (await import("./install-action.ts")).install(clusterOf(running), options),
  );
}
