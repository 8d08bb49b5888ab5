/** The controller's flags. The first three, and their defaults for ports, are machine-node-linker's. */
import { type Command, InvalidArgumentError, Option } from "commander";
import { NAMESPACE } from "../api/names.ts";
import { LOG_LEVELS, type LogLevel } from "../runtime/log.ts";
import type { BindAddress } from "./telemetry/endpoints.ts";

export interface ControllerOptions {
  readonly metricsBindAddress: BindAddress | false;
  readonly healthProbeBindAddress: BindAddress | false;
  readonly leaderElect: boolean;
  readonly observeOnly?: boolean;
  readonly hostPools?: boolean;
  /** HostPools keep their members and services as they are. */
  readonly leavesPools?: boolean;
  readonly logLevel?: LogLevel;
  readonly watchTimeout: number;
}

export const DEFAULT_WATCH_TIMEOUT_SECONDS = 30;

export function withControllerFlags(command: Command): Command {
  const address = (flags: string, description: string, usual: string) =>
    new Option(flags, `${description}; 0 for nowhere`).argParser(bindAddress).default(bindAddress(usual), usual);
  return command
    .addOption(address("--metrics-bind-address <address>", "where to serve /metrics", ":8080"))
    .addOption(address("--health-probe-bind-address <address>", "where to serve /healthz and /readyz", ":8081"))
    .option("--leader-elect [boolean]", "write only while holding the Lease", boolean, true)
    .option("--leader-election-namespace <namespace>", `ignored: the Lease is always in ${NAMESPACE}`)
    .option("--observe-only", "log what would be done to Machines, Nodes and CSRs, and change nothing")
    .option("--host-pools", "do not become ready without the right to list HostPools")
    .addOption(
      new Option("--log-level <level>", "the lowest level to log (default: $ROLLCALL_LOG_LEVEL, or info)").choices(
        LOG_LEVELS,
      ),
    )
    .option("--watch-timeout <seconds>", "the longest that one watch lasts", seconds, DEFAULT_WATCH_TIMEOUT_SECONDS);
}

function bindAddress(text: string): BindAddress | false {
  if (text === "0" || text === "") return false;
  const [, host, port] = /^\[?(.*?)\]?:(\d{1,5})$/.exec(text) ?? [];
  if (port === undefined || Number(port) > 65_535) throw new InvalidArgumentError("Expected HOST:PORT, :PORT or 0.");
  return { host: host || undefined, port: Number(port) };
}

function boolean(text: string): boolean {
  if (!/^(true|false|t|f|1|0)$/i.test(text)) throw new InvalidArgumentError("Expected true or false.");
  return /^[t1]/i.test(text);
}

function seconds(text: string): number {
  if (!/^[1-9]\d{0,3}$/.test(text)) throw new InvalidArgumentError("Expected whole seconds, from 1 to 9999.");
  return Number(text);
}
