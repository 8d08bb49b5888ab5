import { type Command, InvalidArgumentError, Option } from "commander";
import { InputError } from "../../api/input-error.ts";
import { HostRows } from "../../diagnosis/read/host-rows.ts";
import type { HostRow } from "../../diagnosis/rows.ts";
import { acceptsName } from "../../host/names.ts";
import { parseDnsName } from "../../net/dns-name.ts";
import { deadline } from "../../runtime/deadline.ts";
import { formatDuration } from "../../runtime/duration.ts";
import { EXIT } from "../../runtime/exit.ts";
import { exitOnceFlushed } from "../../runtime/output.ts";
import { counted } from "../../text/lists.ts";
import { command } from "../ui/command.ts";
import { durationMs } from "../ui/options.ts";
import { firstLook, noAnswer, outlastOutage } from "../ui/patience.ts";
import { LiveLines, print, printLines, remark, table, warn, warnOfOutage } from "../ui/terminal.ts";
import { viewOf } from "../ui/view.ts";

interface WaitOptions {
  readonly selector?: string;
  readonly count?: number;
  readonly timeout: number;
}

const LIVE_ROWS = 15;

export function waitCommand(): Command {
  const timeout = new Option("--timeout <duration>", "when to give up").argParser(durationMs);
  return command("wait [names...]", "Wait until hosts have a linked Node and both certificates", [
    "rollcall wait",
    "rollcall wait w07 w08 --timeout 10m",
    "rollcall wait --count 5",
  ])
    .option("-l, --selector <selector>", "only Hosts with these labels")
    .option("--count <number>", "also wait until there are this many hosts; use it if you have no inventory", count)
    .addOption(timeout.default(durationMs("30m"), "30m"))
    .action((names: string[], options: WaitOptions, running: Command) =>
      run(names, options, running).finally(exitOnceFlushed),
    );
}

function count(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("Expected a whole number above 0.");
  return Number(text);
}

async function run(typed: readonly string[], options: WaitOptions, running: Command): Promise<void> {
  const timeUp = deadline(options.timeout);
  const source = new HostRows(viewOf(running), options.selector);
  const names = typed.map((name): string => parseDnsName(name) ?? name);
  const isNamed = (name: string, { name: own, host }: HostRow) =>
    acceptsName(name, own) || name === host?.status?.nodeName;
  const awaited = (rows: readonly HostRow[]) =>
    rows.filter((row) =>
      names.length > 0 ? names.some((name) => isNamed(name, row)) : row.host && row.state !== "Blocked",
    );

  let rows = awaited(await outlastOutage(() => source.load(), firstLook(options.timeout), noAnswer));
  const unknown = names.filter((name) => !rows.some((row) => isNamed(name, row)));
  if (unknown.length > 0)
    throw new InputError(`no Host is named ${unknown.join(", ")}: check the name with "rollcall hosts"`);

  const least = Math.max(options.count ?? 1, names.length > 0 ? rows.length : 0);
  const stragglers = () => rows.filter(({ state }) => state !== "Joined");
  const summary = () =>
    `${rows.length - stragglers().length} of ${counted(Math.max(rows.length, least), "host")} joined`;
  const isDone = () => rows.length >= least && stragglers().length === 0;
  const progress = process.stdout.isTTY ? liveProgress() : plainProgress();

  if (rows.length === 0) remark(`No Host ${options.selector ? "has these labels" : "is listed"} yet.`);
  progress.show(rows, summary());
  if (!isDone()) {
    for await (const latest of source.follow(timeUp, warnOfOutage)) {
      rows = awaited(latest);
      progress.show(rows, summary());
      if (isDone()) break;
    }
  }
  progress.end();
  // Anybody can ask for a name, so a refusal does not keep a joined host from counting.
  const troubled = rows.filter(({ state, reason }) => state === "Joined" && reason !== undefined);
  warn(troubled.map(({ name, reason }) => `${name} has joined, but shows ${reason}: see "rollcall explain ${name}"`));
  if (isDone()) return print(`${summary()}.`);
  print(`${summary()} after ${formatDuration(options.timeout)}.`);
  printLines(lines(stragglers()));
  const [first] = stragglers();
  if (first !== undefined) print(`Find out why with: rollcall explain ${first.name}`);
  else
    print(
      "No other Host is there to wait for. To see unlisted hosts that ask to join: rollcall hosts --state Unlisted",
    );
  process.exitCode = EXIT.waiting;
}

interface Progress {
  show(rows: readonly HostRow[], summary: string): void;
  end(): void;
}

function liveProgress(): Progress {
  const live = new LiveLines();
  return {
    show(rows, summary) {
      const waiting = rows.filter(({ state }) => state !== "Joined");
      const more = waiting.length > LIVE_ROWS ? [`  and ${waiting.length - LIVE_ROWS} more`] : [];
      live.show([summary, ...lines(waiting.slice(0, LIVE_ROWS)), ...more]);
    },
    end: () => live.show([]),
  };
}

function plainProgress(): Progress {
  const said = new Map<string, string>();
  return {
    show(rows) {
      for (const { name, state, reason } of rows) {
        const line = `${name}: ${state}${reason && state !== "Joined" ? ` (${reason})` : ""}`;
        if (said.get(name) !== line) print(line);
        said.set(name, line);
      }
    },
    end: () => undefined,
  };
}

function lines(rows: readonly HostRow[]): string[] {
  return table(rows.map(({ name, state, reason = "", message = "" }) => [`  ${name}`, state, reason, message]));
}
