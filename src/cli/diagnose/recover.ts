import { type Command, Option } from "commander";
import { NAMESPACE } from "../../api/names.ts";
import { exitOnceFlushed } from "../../runtime/output.ts";
import { command } from "../ui/command.ts";
import { withConfirmOptions } from "../ui/confirm.ts";
import { durationMs } from "../ui/options.ts";
import type { RecoverOptions } from "./recover-action.ts";

export function recoverCommand(): Command {
  const duration = (flags: string, description: string, usual: string) =>
    new Option(flags, description).argParser(durationMs).default(durationMs(usual), usual);
  const recover = command(
    "recover",
    "After a long shutdown, run the controller on this machine until the masters are back",
    ["rollcall recover --dry-run", "rollcall recover"],
  )
    .addOption(duration("--timeout <duration>", "when to give up", "30m"))
    .addOption(
      duration(
        "--agent-grace <duration>",
        "how long a host's agent has to get a certificate before kubelet's own CSR is offered",
        "1m",
      ),
    )
    .option("--leader-election-namespace <namespace>", `ignored: the Lease is always in ${NAMESPACE}`);
  return withConfirmOptions(recover).action(async (_, running: Command) =>
    (await import("./recover-action.ts")).recover(running.optsWithGlobals<RecoverOptions>()).finally(exitOnceFlushed),
  );
}
