import { Command } from "commander";
import { RELEASE } from "../runtime/version.ts";
import { haproxyConfigCommand } from "./access/haproxy-config.ts";
import { sshConfigCommand } from "./access/ssh-config.ts";
import { completionCommand } from "./completion.ts";
import { doctorCommand } from "./diagnose/doctor.ts";
import { explainCommand } from "./diagnose/explain.ts";
import { recoverCommand } from "./diagnose/recover.ts";
import { approveCommand } from "./hosts/approve.ts";
import { blockCommand } from "./hosts/block.ts";
import { historyCommand } from "./hosts/history.ts";
import { hostsCommand } from "./hosts/hosts.ts";
import { removeCommand } from "./hosts/remove.ts";
import { renameCommand } from "./hosts/rename.ts";
import { replaceCommand } from "./hosts/replace.ts";
import { waitCommand } from "./hosts/wait.ts";
import { controllerCommand } from "./install/controller.ts";
import { ignitionCommand } from "./install/ignition.ts";
import { imagesCommand } from "./install/images.ts";
import { installCommand } from "./install/install.ts";
import { renderCommand } from "./install/render.ts";
import { uninstallCommand } from "./install/uninstall.ts";
import { inventoryCommand } from "./inventory/inventory.ts";
import { powerCommand } from "./power/power.ts";
import { uiCommand } from "./web/ui.ts";

/** The commands under the headings of `--help`. */
const GROUPS: Readonly<Record<string, readonly Command[]>> = {
  "Install:": [
    renderCommand(),
    installCommand(),
    uninstallCommand(),
    inventoryCommand(),
    ignitionCommand(),
    imagesCommand(),
    controllerCommand(),
  ],
  "Hosts:": [
    hostsCommand(),
    uiCommand(),
    waitCommand(),
    approveCommand(),
    replaceCommand(),
    blockCommand(),
    renameCommand(),
    removeCommand(),
    powerCommand(),
    historyCommand(),
  ],
  "Reach the hosts:": [sshConfigCommand(), haproxyConfigCommand()],
  "Troubleshoot:": [explainCommand(), doctorCommand(), recoverCommand()],
  "Other:": [completionCommand()],
};

const EXAMPLES = `
Examples:
  rollcall render --dir ./cluster --inventory hosts.csv
  rollcall wait --timeout 1h
  rollcall explain w07

Exit codes: 0 done, 1 failed, 2 wrong usage or input, 3 still waiting or refused.`;

export function program(): Command {
  const root = new Command("rollcall")
    .description("Lets the bare-metal hosts that you expect join an OpenShift cluster by themselves.")
    .version(RELEASE)
    .option("--kubeconfig <file>", "the kubeconfig to use")
    .option("--context <name>", "the kubeconfig context to use")
    .commandsGroup("Other:")
    .helpCommand(true)
    .configureHelp({ showGlobalOptions: true })
    .addHelpText("after", EXAMPLES)
    .exitOverride();
  for (const [heading, commands] of Object.entries(GROUPS)) {
    for (const command of commands) root.addCommand(inherit(command, root).helpGroup(heading));
  }
  return root;
}

function inherit(command: Command, parent: Command): Command {
  command.copyInheritedSettings(parent);
  for (const child of command.commands) inherit(child, command);
  return command;
}
