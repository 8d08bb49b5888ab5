import type { Logform } from "winston";
import createLogger from "winston/lib/winston/create-logger.js";
import Console from "winston/lib/winston/transports/console.js";
import { printable } from "./text.ts";

/** Only scalars are taken, so that no object can carry a token or a key into a log. */
export type Fields = Readonly<Record<string, string | number | boolean | undefined>>;

export type Log = Record<"error" | "warn" | "info", (message: string, fields?: Fields) => void>;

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

/** Writes one line for each entry, to stderr. */
export function createLog(layout: keyof typeof LAYOUTS): Log {
  const logger = createLogger({
    format: { transform: (entry) => Object.assign(entry, { [LINE]: printable(LAYOUTS[layout](entry)) }) },
    transports: [new Console({ stderrLevels: ["error", "warn", "info"] })],
  });
  const at = (level: string) => (message: string, fields?: Fields) => void logger.log({ level, message, ...fields });
  return { error: at("error"), warn: at("warn"), info: at("info") };
}
