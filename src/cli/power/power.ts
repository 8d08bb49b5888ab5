import { type Command, Option } from "commander";
import { parseCertificateFingerprint } from "../../api/bmc.ts";
import { InputError } from "../../api/input-error.ts";
import { POWER_ACTIONS } from "../../host/transitions/transition.ts";
import { command } from "../ui/command.ts";
import { withHostSelection } from "../ui/operate.ts";
import { checked, durationMs } from "../ui/options.ts";
import { jumpOption, type JumpOptions } from "./options.ts";

interface PowerOptions extends JumpOptions {
  readonly force?: boolean;
  readonly fingerprint?: string;
  readonly timeout: number;
}

const ACTIONS = POWER_ACTIONS.join("|");

export function powerCommand(): Command {
  const timeout = new Option(
    "--timeout <duration>",
    "how long to wait for the BMC to report each new power state",
  ).argParser(durationMs);
  const fingerprint = checked(parseCertificateFingerprint, "a SHA-256 fingerprint, as openssl prints it");
  const power = command("power <words...>", "Show or switch the power of hosts, through their BMCs", [
    "rollcall power w07 status",
    "rollcall power w07 off --force",
    "rollcall power -l rollcall.internal/rack=r7 on",
  ])
    .usage(`[options] [names...] ${ACTIONS}`)
    .option("--force", "for off and cycle: cut the power, in place of asking the operating system to shut down")
    .option(
      "--fingerprint <sha256>",
      "trust the BMC certificate that has this fingerprint, and pin it on the Host",
      fingerprint,
    )
    .addOption(timeout.default(durationMs("3m"), "3m"))
    .addOption(jumpOption());
  return withHostSelection(power).action(run);
}

async function run(words: string[], { timeout, ...options }: PowerOptions, running: Command): Promise<void> {
  const [names, action] = [words.slice(0, -1), POWER_ACTIONS.find((each) => each === words.at(-1)?.toLowerCase())];
  if (action === undefined) throw new InputError(`the last word must be the action: rollcall power NAME ${ACTIONS}`);
  if (options.force && action !== "off" && action !== "cycle")
    throw new InputError("--force can be used only with off and cycle");
  if (options.fingerprint && names.length !== 1)
    throw new InputError("--fingerprint applies to a single BMC: give one name");
  const { runPower } = await import("./power-action.ts");
  await runPower(running, names, { ...options, action, timeoutMs: timeout });
}
