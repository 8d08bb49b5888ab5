import { spawn } from "node:child_process";
import { Duplex } from "node:stream";
import { type BmcAddress, hostAndPort } from "../net/bmc-address.ts";
import { BmcError } from "./bmc-error.ts";
import { DIRECT, type Route } from "./route.ts";

/** sshd starts to drop connections at random once ten are waiting to log in. */
const WIDTH = 8;
const MAX_COMPLAINT_LENGTH = 300;

/** With a jump host, as `[USER@]HOST[:PORT]`, it runs the user's own `ssh`, with their config, keys and known hosts. */
export function routeVia(destination: string | undefined): Route {
  if (destination === undefined) return DIRECT;
  return { open: (address) => forward(destination, address), width: WIDTH };
}

function forward(destination: string, address: BmcAddress): Duplex {
  // Several run at once, so none may ask on the terminal.
  const ssh = spawn("ssh", ["-o", "BatchMode=yes", "-W", hostAndPort(address), "--", `ssh://${destination}`]);
  const stream = new Duplex({
    read: () => void ssh.stdout.resume(),
    // A write fails only when ssh has ended, and its exit tells why.
    write: (chunk: Buffer, _, done) => void ssh.stdin.write(chunk, () => done()),
    destroy(error, done) {
      ssh.kill();
      done(error);
    },
  });
  const fail = (cause: string) =>
    stream.destroy(new BmcError("JumpFailed", `cannot reach the BMC through ${destination}: ${cause}`));
  let complaint = "";
  ssh.stdin.on("error", () => {});
  ssh.stdout.on("data", (chunk: Buffer) => stream.push(chunk) || ssh.stdout.pause());
  ssh.stderr.on("data", (chunk: Buffer) => (complaint = (complaint + chunk.toString()).slice(-MAX_COMPLAINT_LENGTH)));
  ssh.on("error", (error) => fail(error.message));
  ssh.on("close", (code) => (code === 0 ? stream.push(null) : fail(complaint.trim().replace(/\s*\n/g, ", "))));
  return stream;
}
