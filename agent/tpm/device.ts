/** The kernel's TPM device: one command in, one response out. */
import { constants, type FileHandle, open } from "node:fs/promises";
import { sleep } from "../../src/runtime/backoff.ts";
import { errorCode } from "../../src/runtime/text.ts";
import { isWhole, MAX_RESPONSE_BYTES, TpmError } from "./response.ts";

/** The kernel itself gives a chip five minutes to make a key. */
const GIVE_UP_AFTER_MS = 6 * 60_000;
const POLL = { atOnceForMs: 2, maxMs: 200 };

export interface Device {
  exchange(command: Buffer): Promise<Buffer>;
  close(): Promise<void>;
}

/** Gives nothing on a host that has no TPM 2.0. */
export async function openDevice(path: string): Promise<Device | undefined> {
  try {
    // Without O_NONBLOCK, a write lasts as long as its command does.
    const file = await open(path, constants.O_RDWR | constants.O_NOCTTY | constants.O_NONBLOCK);
    return { exchange: (command) => exchange(file, command), close: () => file.close() };
  } catch (error) {
    if (errorCode(error) === "ENOENT") return undefined;
    throw error;
  }
}

async function exchange(file: FileHandle, command: Buffer): Promise<Buffer> {
  const began = performance.now();
  await file.write(command);
  let received = Buffer.alloc(0);
  while (!isWhole(received)) {
    const waitedMs = performance.now() - began;
    if (waitedMs > GIVE_UP_AFTER_MS) throw new TpmError("no response came");
    if (waitedMs > POLL.atOnceForMs) await sleep(Math.min(waitedMs / 8, POLL.maxMs));
    received = Buffer.concat([received, await readAvailable(file)]);
  }
  return received;
}

/** Until there is a response, the kernel's device gives no bytes, and a terminal gives EAGAIN. */
async function readAvailable(file: FileHandle): Promise<Buffer> {
  try {
    const { buffer, bytesRead } = await file.read(Buffer.alloc(MAX_RESPONSE_BYTES), 0, MAX_RESPONSE_BYTES, null);
    return buffer.subarray(0, bytesRead);
  } catch (error) {
    if (errorCode(error) === "EAGAIN") return Buffer.alloc(0);
    throw error;
  }
}
