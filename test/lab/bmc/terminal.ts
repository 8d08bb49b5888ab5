/** A command on a pseudo-terminal, for its prompts. It needs `script`. */
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { onTestFinished } from "vitest";
import { shellWord } from "../../../src/text/shell-word.ts";
import { eventually } from "../support/eventually.ts";

export function onTerminal(argv: readonly string[]) {
  const child = spawn("script", ["-qec", argv.map(shellWord).join(" "), "/dev/null"]);
  onTestFinished(() => void child.kill());
  const terminal = {
    output: "",
    exited: once(child, "close").then(([exitCode]) => exitCode as number),
    shows: (pattern: RegExp) => eventually(() => assert.match(terminal.output, pattern)),
    async answer(prompt: RegExp, line: string) {
      await terminal.shows(prompt);
      child.stdin.write(`${line}\r`);
    },
  };
  child.stdout.setEncoding("utf8").on("data", (text) => (terminal.output += text));
  return terminal;
}
