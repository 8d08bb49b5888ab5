import type { Command } from "commander";
import { command } from "../ui/command.ts";
import { withInventoryOptions } from "../ui/inventory-options.ts";
import { type DiscoverOptions, jumpOption } from "./options.ts";

export function discoverCommand(): Command {
  const discover = command(
    "discover [addresses...]",
    "Ask BMCs for their hosts, and print an inventory; needs no cluster",
    [
      "rollcall inventory discover 192.0.2.11 192.0.2.12 --username rollcall > hosts.csv",
      "rollcall inventory discover --from bmcs.csv --username rollcall --password-stdin --yes < password > hosts.csv",
    ],
  )
    .option("--from <file>", "read the BMCs from this file: one address to a line, or an inventory with a bmc column")
    .requiredOption("--username <name>", "the account on the BMCs")
    .option("--password-stdin", "read the account's password from standard input, instead of prompting")
    .option("-y, --yes", "trust the certificates that the BMCs present, without asking")
    .addOption(jumpOption());
  return withInventoryOptions(discover).action(async (addresses: string[], options: DiscoverOptions) =>
    (await import("./discover-action.ts")).discover(addresses, options),
  );
}
