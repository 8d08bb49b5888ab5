import { Option } from "commander";
import type { InventoryOptions } from "../ui/inventory-options.ts";
import { sshDestination } from "../ui/options.ts";

export interface JumpOptions {
  readonly jump?: string;
}

export function jumpOption(): Option {
  return new Option("--jump <destination>", "reach BMCs through this jump host, with ssh").argParser(sshDestination);
}

export interface DiscoverOptions extends JumpOptions, InventoryOptions {
  readonly from?: string;
  readonly username: string;
  readonly passwordStdin?: boolean;
  readonly yes?: boolean;
}
