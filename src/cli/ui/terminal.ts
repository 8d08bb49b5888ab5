/** All that the CLI prints goes through here, so that no text from a host reaches a terminal as control codes. */
import { Option } from "commander";
import { printable } from "../../runtime/text.ts";
import { yamlText } from "../../text/yaml.ts";

/** Data, to stdout. Each argument is one line. */
export function print(...lines: readonly string[]): void {
  printLines(lines);
}

export function printLines(lines: readonly string[]): void {
  process.stdout.write(lines.map((line) => `${printable(line)}\n`).join(""));
}

/** Remarks and errors, to stderr. Each argument is one line. */
export function remark(...lines: readonly string[]): void {
  process.stderr.write(lines.map((line) => `${printable(line)}\n`).join(""));
}

export function warn(warnings: readonly string[]): void {
  process.stderr.write(warnings.map((warning) => `warning: ${printable(warning)}\n`).join(""));
}

export type DataFormat = "json" | "yaml";

export function outputOption(...formats: readonly string[]): Option {
  return new Option("-o, --output <format>", "the output format").choices(formats);
}

export function printData(data: unknown, format: DataFormat): void {
  const text = format === "json" ? JSON.stringify(data, undefined, 2) : yamlText(data).trimEnd();
  printLines(text.split("\n"));
}

/** Lines up the columns, as kubectl does. */
export function table(rows: readonly (readonly string[])[]): string[] {
  const widths: number[] = [];
  for (const row of rows) row.forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, cell.length)));
  return rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join("   ")
      .trimEnd(),
  );
}

/** Lines on a terminal that each `show` replaces. */
export class LiveLines {
  #height = 0;

  show(lines: readonly string[]): void {
    const { stdout } = process;
    stdout.moveCursor(0, -this.#height);
    stdout.clearScreenDown();
    // A line that wrapped, or scrolled off the top, could not be taken back.
    const fitting = lines.slice(0, (stdout.rows || 24) - 1).map((line) => line.slice(0, (stdout.columns || 80) - 1));
    printLines(fitting);
    this.#height = fitting.length;
  }
}

export function warnOfOutage(cause: string): void {
  warn([`${cause}; retrying`]);
}
