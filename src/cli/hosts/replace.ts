import { type Command, InvalidArgumentError, Option } from "commander";
import { parseSerial } from "../../api/hardware.ts";
import { InputError } from "../../api/input-error.ts";
import { REPLACEMENT_WINDOW } from "../../operations/defaults.ts";
import { replacement } from "../../operations/replace.ts";
import { shellWord } from "../../text/shell-word.ts";
import { jumpOption, type JumpOptions } from "../power/options.ts";
import { command } from "../ui/command.ts";
import { draining, type DrainOptions, withDrainOptions } from "../ui/drain-options.ts";
import { type InventoryOptions, withInventoryOptions } from "../ui/inventory-options.ts";
import { operate, withHostSelection } from "../ui/operate.ts";
import { durationMs } from "../ui/options.ts";

interface ReplaceOptions extends InventoryOptions, DrainOptions, JumpOptions {
  readonly powerOff?: boolean;
  readonly serial?: string;
  readonly from?: string;
  readonly expires: number;
  readonly force?: boolean;
}

/** Such as "New Serial" or "S/N (spare)", beside a column that has the old ones. */
const NEW_SERIAL = /^(?=.*(new|replacement|spare))(?=.*(serial|s\/?n\b|tag))/i;

export function replaceCommand(): Command {
  const expires = new Option("--expires <duration>", "how long the new host has to ask to join").argParser(
    durationWithUnit,
  );
  const replace = command("replace [names...]", "Retire a host, and let a reimaged or new one take its name", [
    "rollcall replace w07",
    "rollcall replace w07 --serial CZ2041WXYZ --expires 72h",
    "rollcall replace --from delivery.xlsx --drain",
  ])
    .option("--serial <serial>", "the new hardware's serial (default: the same hardware)", serial)
    .addOption(
      new Option("--from <file>", "replace each host in this inventory, which gives their new serials").conflicts([
        "serial",
        "selector",
      ]),
    )
    .addOption(expires.default(REPLACEMENT_WINDOW.ms, REPLACEMENT_WINDOW.text))
    .option("--force", "go ahead even if the Node is Ready, or the last replacement's host is still joining")
    .option("--power-off", "first force the old hardware off through its BMC, and check that it is off")
    .addOption(jumpOption());
  return withHostSelection(withDrainOptions(withInventoryOptions(replace))).action(run);
}

/** Other flags take a bare number for seconds. Here it would be meant as hours, and the spare would come too late. */
function durationWithUnit(text: string): number {
  if (/\d$/.test(text)) throw new InvalidArgumentError("Expected a duration with its unit, such as 72h or 3d.");
  return durationMs(text);
}

function serial(text: string): string {
  const parsed = parseSerial(text);
  if (parsed === undefined) throw new InvalidArgumentError("That is a placeholder, or no serial at all.");
  return parsed;
}

async function run(names: string[], options: ReplaceOptions, running: Command): Promise<void> {
  const { serial: given, from, expires: expiresMs, force = options.drain } = options;
  if (given !== undefined && names.length !== 1)
    throw new InputError("--serial applies to a single host: give one name, or use --from for several");
  if (options.jump !== undefined && !options.powerOff) throw new InputError("--jump can be used only with --power-off");
  const delivery = from === undefined ? undefined : await readDelivery(from, options);
  const chosen = names.length > 0 ? names : [...(delivery?.keys() ?? [])];
  const operation = replacement({ serial: given, delivery, expiresMs, force, preparations: draining(options) });
  if (!options.powerOff) return operate(running, chosen, operation);
  const { replaceWithPowerOff } = await import("../power/power-action.ts");
  return replaceWithPowerOff(running, chosen, operation, options);
}

async function readDelivery(file: string, options: InventoryOptions): Promise<Map<string, string>> {
  const { chosenColumns, readInventoryFile } = await import("../ui/inventory-file.ts");
  const { entries, reading } = await readInventoryFile(file, options);
  const likelier = reading.ignored.find((heading) => NEW_SERIAL.test(heading));
  if (likelier !== undefined && !chosenColumns(options.column ?? []).has("serial")) {
    throw new InputError(
      `${file} has the column "${likelier}", so nothing was changed. If that holds the new serials, pass --column ${shellWord(`serial=${likelier}`)}`,
    );
  }
  const lacking = entries.filter(({ host }) => host.spec?.match?.serial === undefined);
  if (lacking.length > 0 || entries.length === 0) {
    const problems = lacking.map(({ place, host }) => `${place}: ${host.metadata.name} has no serial`);
    throw new InputError(`${file} must give a new serial for each host, so nothing was changed`, problems);
  }
  return new Map(entries.map(({ host }) => [host.metadata.name, host.spec?.match?.serial ?? ""]));
}
