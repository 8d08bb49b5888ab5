import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { InputError } from "../../api/input-error.ts";

const MIB = 1024 * 1024;

/** Reads a file, or standard input for "-", and never more of it than the limit. */
export async function readInputFile(path: string, maxBytes: number): Promise<Buffer> {
  const stream = createReadStream(path, { end: maxBytes, highWaterMark: MIB, ...(path === "-" && { fd: 0 }) });
  const bytes = await buffer(stream).catch((cause: unknown) => {
    throw new InputError(`cannot read ${path}`, [], { cause });
  });
  if (bytes.length > maxBytes) throw new InputError(`${path} is larger than the limit of ${maxBytes / MIB} MiB`);
  return bytes;
}

export async function readTextFile(path: string, maxBytes: number): Promise<string> {
  const { decodeText } = await import("../../text/decode.ts");
  return decodeText(await readInputFile(path, maxBytes));
}
