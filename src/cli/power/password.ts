import { createInterface } from "node:readline";
import { InputError } from "../../api/input-error.ts";
import { readTextFile } from "../ui/input-file.ts";

const MAX_INPUT_BYTES = 1024 * 1024;

/** It is trimmed as a Secret's is, so that the same file serves for both. */
export async function readPassword(username: string, fromStdin: boolean | undefined): Promise<string> {
  const typed = fromStdin ? await readTextFile("-", MAX_INPUT_BYTES) : await prompt(username);
  const password = typed.trim();
  // Each wrong password counts towards a lockout, so one that cannot be right is never sent.
  if (password === "") throw new InputError("the password is empty");
  if (/[\r\n]/.test(password)) throw new InputError("standard input has several lines: give the password alone");
  return password;
}

async function prompt(username: string): Promise<string> {
  if (!process.stdin.isTTY) throw new InputError("there is no terminal to ask for the password: use --password-stdin");
  // With no output, nothing is echoed.
  const terminal = createInterface({ input: process.stdin, terminal: true, historySize: 0 });
  process.stderr.write(`Password of ${username} on the BMCs: `);
  try {
    return await new Promise((resolve, reject) => {
      terminal.once("line", resolve).once("close", () => reject(new Error("cancelled: no BMC was contacted")));
    });
  } finally {
    terminal.close();
    process.stderr.write("\n");
  }
}
