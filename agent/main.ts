import { parseArgs } from "node:util";
import { deadline } from "../src/runtime/deadline.ts";
import { parseDurationMs } from "../src/runtime/duration.ts";
import { EXIT, SettingError, stopSignal } from "../src/runtime/exit.ts";
import { createLog } from "../src/runtime/log.ts";
import { exitOnceFlushed, guardOutput } from "../src/runtime/output.ts";
import { describeError, errorCode } from "../src/runtime/text.ts";
import { discoverFacts } from "./discover/facts.ts";
import { discoverFqdn } from "./discover/fqdn.ts";
import { summariseHardware } from "./discover/hardware-summary.ts";
import { Disk } from "./host/disk.ts";
import { Progress, SetupError } from "./host/progress.ts";
import type { Afterwards } from "./join/join.ts";
import { register } from "./join/register.ts";
import { reportHardware } from "./join/report-hardware.ts";
import { HostTpm } from "./tpm/host-tpm.ts";

const USAGE = `Usage: agent.js [--root DIR] COMMAND

  facts                      print what this host would report, as JSON
  once [--timeout SECONDS]   register once (default: 60 seconds)
  run                        register, then follow changes and check in daily

--root prefixes every file under /etc, /run, /var and /sys/class/dmi, and /dev/tpmrm0.
ROLLCALL_LOG_LEVEL is error, warn or info (the default).
Exit codes: 0 done, 1 failed, 2 wrong usage, 3 still waiting or refused.`;

const errors = createLog("text", "error");

async function main(): Promise<number> {
  const log = createLog("text");
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      root: { type: "string" },
      timeout: { type: "string", default: "60" },
      help: { type: "boolean", short: "h" },
    },
  });
  const disk = new Disk(values.root);
  const timeoutMs = parseDurationMs(values.timeout);
  if (values.help) return print(USAGE);
  if (timeoutMs === undefined) return wrongUsage(`--timeout is "${values.timeout}", not a number of seconds`);
  const command = positionals.join(" ");
  const tpm = new HostTpm(disk, log);
  if (command === "facts") return printFacts(disk, tpm).finally(() => tpm.stop());
  if (command !== "once" && command !== "run")
    return wrongUsage(command ? `unknown command "${command}"` : "no command");

  const stop = stopSignal();
  const progress = new Progress(disk, log);
  const afterwards: Afterwards = (kube, grant, machine) =>
    reportHardware(kube, grant, machine, stop).catch((error: unknown) =>
      log.warn("cannot report the hardware inventory", { error: describeError(error) }),
    );
  if (command === "run") {
    const { stayResident } = await import("./join/resident.ts");
    await stayResident({ disk, progress, tpm, signal: stop, afterwards }, log).finally(() => tpm.stop());
    return EXIT.done;
  }
  const signal = deadline(timeoutMs, stop);
  if (await register({ disk, progress, tpm, signal, afterwards, failFast: true }).finally(() => tpm.stop()))
    return EXIT.done;
  if (progress.current === undefined) log.warn("Waiting (AwaitingController): no answer came in time");
  return EXIT.waiting;
}

async function printFacts(disk: Disk, hostTpm: HostTpm): Promise<number> {
  const { nodeName, hostname, addresses, hardware, mtu, sshHostKeys } = await discoverFacts(disk);
  const [fqdn, inventory, ek] = await Promise.all([
    discoverFqdn(disk, nodeName, addresses[0]),
    summariseHardware(),
    hostTpm.find(),
  ]);
  const facts = {
    nodeName,
    hostname,
    fqdn,
    addresses,
    hardware,
    tpm: ek?.id,
    mtu: mtu && Number(mtu),
    sshHostKeys,
    inventory,
  };
  return print(JSON.stringify(facts, (_, value: unknown) => value ?? null, 2));
}

function print(text: string): number {
  console.log(text);
  return EXIT.done;
}

function wrongUsage(problem: string): number {
  errors.error(problem);
  console.error(USAGE);
  return EXIT.usage;
}

function fail(error: unknown): number {
  if (errorCode(error)?.startsWith("ERR_PARSE_ARGS")) return wrongUsage(describeError(error));
  // A SetupError has been reported as the agent's state.
  if (!(error instanceof SetupError)) errors.error(describeError(error));
  return error instanceof SettingError ? EXIT.usage : EXIT.failed;
}

guardOutput(errors.error);
// A lookup in getaddrinfo, or a program that systeminformation ran, may still hang; neither may keep us alive.
void main()
  .catch(fail)
  .then((code) => (process.exitCode = code))
  .then(exitOnceFlushed);
