/** A workbook is a zip file, and a small one can unpack to gigabytes. */
import { Unzip, UnzipInflate, zipSync } from "fflate";
import { InputError } from "../../api/input-error.ts";

const MAX_UNPACKED_MIB = 64;
/** One step unpacks to at most about a thousand times this. */
const STEP_BYTES = 4096;

/** The same archive with nothing compressed. The sizes that it declares are not believed: the bytes are counted. */
export function unpacked(zip: Uint8Array, file: string): Uint8Array {
  const parts = new Map<string, Uint8Array[]>();
  let room = MAX_UNPACKED_MIB * 1024 * 1024;
  const unzip = new Unzip((part) => {
    const chunks: Uint8Array[] = [];
    part.ondata = (error, chunk, isLast) => {
      if (error) throw error;
      room -= chunk.length;
      chunks.push(chunk);
      if (isLast) parts.set(part.name, chunks);
    };
    part.start();
  });
  unzip.register(UnzipInflate);
  for (let at = 0; at < zip.length; at += STEP_BYTES) {
    unzip.push(zip.subarray(at, at + STEP_BYTES), at + STEP_BYTES >= zip.length);
    if (room < 0) throw new InputError(`${file} unpacks to more than ${MAX_UNPACKED_MIB} MiB: save its hosts as CSV`);
  }
  return zipSync(Object.fromEntries([...parts].map(([name, chunks]) => [name, Buffer.concat(chunks)])), { level: 0 });
}
