import type { Logform } from "winston";
import createLogger from "winston/lib/winston/create-logger.js";
import Console from "winston/lib/winston/transports/console.js";
import { SettingError } from "./exit.ts";
import { printable } from "./text.ts";

/** Only scalars are taken, so that no object can carry a token or a key into a log. */
export type Fields = Readonly<Record<string, string | number | boolean | undefined>>;

export const LOG_LEVELS = ["error", "warn", "info"] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

export type Log = Record<LogLevel, (message: string, fields?: Fields) => void>;

type Entry = Logform.TransformableInfo;

const LINE = Symbol.for("message");

const LAYOUTS = {
  json: (entry: Entry) => JSON.stringify({ time: new Date().toISOString(), ...entry }),
  // journald adds the time.
  text: ({ message, ...fields }: Entry) => {
    const given = Object.entries(fields).filter(([key, value]) => key !== "level" && value !== undefined);
    return [String(message), ...given.map(([key, value]) => `${key}=${JSON.stringify(value)}`)].join(" ");
  },
};

function levelFromEnvironment(): LogLevel {
  const given = process.env["ROLLCALL_LOG_LEVEL"] || "info";
  const level = LOG_LEVELS.find((known) => known === given.toLowerCase());
  if (level === undefined) throw new SettingError(`ROLLCALL_LOG_LEVEL is "${given}": set it to error, warn or info`);
  return level;
}

/** Writes one line to stderr for each entry of this level or a graver one. The default is ROLLCALL_LOG_LEVEL. */
export function createLog(layout: keyof typeof LAYOUTS, level: LogLevel = levelFromEnvironment()): Log {
  const logger = createLogger({
    level,
    format: { transform: (entry) => Object.assign(entry, { [LINE]: printable(LAYOUTS[layout](entry)) }) },
    transports: [new Console({ stderrLevels: [...LOG_LEVELS] })],
  });
  const at = (level: string) => (message: string, fields?: Fields) => void logger.log({ level, message, ...fields });
  return { error: at("error"), warn: at("warn"), info: at("info") };
}
