import type { Command } from "commander";
import { lookUpKnown } from "../../diagnosis/read/host-lookup.ts";
import { clusterOf, command } from "../ui/command.ts";
import { print } from "../ui/terminal.ts";
import { recordDecision } from "./host-decision.ts";

export function blockCommand(): Command {
  return command("block <name>", "Refuse a host any further token or certificate", [
    "rollcall block w07",
    "rollcall block w07 --undo",
  ])
    .option("--undo", "let the host in again")
    .action(run);
}

async function run(typed: string, { undo }: { undo?: boolean }, running: Command): Promise<void> {
  const kube = clusterOf(running);
  const found = await lookUpKnown(kube, typed);
  const { name, host, node } = found;
  if (undo && !host?.spec?.blocked) return print(`${name} is not blocked.`);
  await recordDecision(kube, found, { ...host?.spec, blocked: !undo });
  if (undo) return print(`Unblocked ${name}.`);
  print(`Blocked ${name}: its account is revoked, and Rollcall approves no more certificates for it.`);
  if (node === undefined) return;
  print(
    `Node ${node.metadata.name} keeps running. Kubernetes cannot revoke a kubelet certificate, and kubelet renews its own.`,
    `To cut it off, drain it, power it off and wipe it, then run: rollcall remove ${name}`,
  );
}
