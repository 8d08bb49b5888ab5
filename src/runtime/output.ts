/** What becomes of a program whose stdout or stderr fails. */
import { fstatSync, writeFileSync } from "node:fs";
import { EXIT } from "./exit.ts";
import { describeError, errorCode } from "./text.ts";

const loss = new AbortController();

/** Aborts once stdout has failed or has lost its reader. It is for commands that would otherwise print for ever. */
export const outputLost: AbortSignal = loss.signal;

/**
 * The program runs to its end whatever happens to its output, so that it leaves nothing half done. A reader such as
 * `head` may leave early. Any other failure is reported once, and turns success into failure.
 */
export function guardOutput(report: (problem: string) => void): void {
  let hasFailed = false;
  for (const stream of [process.stdout, process.stderr]) {
    if (fstatSync(stream.fd).isFile()) writeWhole(stream);
    stream.on("error", (error) => {
      if (stream === process.stdout) loss.abort();
      if (hasFailed || errorCode(error) === "EPIPE") return;
      hasFailed = true;
      report(`cannot write the output: ${describeError(error)}`);
    });
  }
  process.on("exit", (code) => {
    if (hasFailed && code === EXIT.done) process.exitCode = EXIT.failed;
  });
}

/** Node's stream for a file overlooks a short write, which is how a disk that fills up first shows. */
function writeWhole(stream: NodeJS.WriteStream & { fd: number }): void {
  stream._write = (chunk: Buffer, _encoding, done) => {
    try {
      writeFileSync(stream.fd, chunk);
    } catch (error) {
      return done(error as Error);
    }
    done();
  };
}

/** Exits with `process.exitCode` once all is printed, even if a lookup, a child or a connection still hangs. */
export function exitOnceFlushed(): void {
  setImmediate(() => {
    const unflushed = [process.stdout, process.stderr].filter((stream) => stream.writableLength > 0);
    const flushed = unflushed.map((stream) => new Promise((resolve) => stream.write("", resolve)));
    void Promise.all(flushed).then(() => process.exit());
  });
}
