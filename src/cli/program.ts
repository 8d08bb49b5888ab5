import { Command } from "commander";
import { RELEASE } from "../runtime/version.ts";
import { approveCommand } from "./approve.ts";
import { blockCommand } from "./block.ts";
import { completionCommand } from "./completion.ts";
import { controllerCommand } from "./controller.ts";
import { doctorCommand } from "./doctor.ts";
import { explainCommand } from "./explain.ts";
import { haproxyConfigCommand } from "./haproxy-config.ts";
import { hostsCommand } from "./hosts.ts";
import { ignitionCommand } from "./ignition.ts";
import { imagesCommand } from "./images.ts";
import { installCommand } from "./install.ts";
import { inventoryCommand } from "./inventory.ts";
import { recoverCommand } from "./recover.ts";
import { removeCommand } from "./remove.ts";
import { renderCommand } from "./render.ts";
import { replaceCommand } from "./replace.ts";
import { sshConfigCommand } from "./ssh-config.ts";
import { uninstallCommand } from "./uninstall.ts";
import { waitCommand } from "./wait.ts";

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
  "Hosts:": [hostsCommand(), waitCommand(), approveCommand(), replaceCommand(), blockCommand(), removeCommand()],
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
