import { type Command, InvalidArgumentError, Option } from "commander";
import { parseSerial } from "../../api/hardware.ts";
import { InputError } from "../../api/input-error.ts";
import { replacement } from "../../operations/replace.ts";
import { jumpOption, type JumpOptions } from "../power/options.ts";
import { command } from "../ui/command.ts";
import { draining, type DrainOptions, withDrainOptions } from "../ui/drain-options.ts";
import { operate, withHostSelection } from "../ui/operate.ts";
import { durationMs } from "../ui/options.ts";

interface ReplaceOptions extends DrainOptions, JumpOptions {
  readonly powerOff?: boolean;
  readonly serial?: string;
  readonly expires: number;
  readonly force?: boolean;
}

export function replaceCommand(): Command {
  const expires = new Option("--expires <duration>", "how long the new host has to come").argParser(durationMs);
  const replace = command("replace [names...]", "Retire a host, and let a reimaged or new one take its name", [
    "rollcall replace w07",
    "rollcall replace w07 --serial CZ2041WXYZ --expires 72h",
  ])
    .option("--serial <serial>", "the new hardware's serial (default: the same hardware)", serial)
    .addOption(expires.default(durationMs("24h"), "24h"))
    .option("--force", "go ahead even if the Node is Ready, or the last replacement's host is still joining")
    .option("--power-off", "first force the old hardware off through its BMC, and see that it is off")
    .addOption(jumpOption());
  return withHostSelection(withDrainOptions(replace)).action(run);
}

function serial(text: string): string {
  const parsed = parseSerial(text);
  if (parsed === undefined) throw new InvalidArgumentError("That is a placeholder, or no serial at all.");
  return parsed;
}

async function run(names: string[], options: ReplaceOptions, running: Command): Promise<void> {
  const { serial: given, expires: expiresMs, force = options.drain } = options;
  if (given !== undefined && names.length !== 1) throw new InputError("--serial is one host's: give one name");
  if (options.jump !== undefined && !options.powerOff) throw new InputError("--jump is for --power-off");
  const operation = replacement({ serialOf: () => given, expiresMs, force, preparations: draining(options) });
  if (!options.powerOff) return operate(running, names, operation);
  const { replaceWithPowerOff } = await import("../power/power-action.ts");
  return replaceWithPowerOff(running, names, operation, options);
}
