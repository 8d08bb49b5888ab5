import { createReadStream } from "node:fs";
import { InputError } from "../../api/input-error.ts";

const MIB = 1024 * 1024;

/** Reads a file, or standard input for "-", and stops at the limit. */
export async function readInputFile(path: string, maxBytes: number): Promise<Buffer> {
  const stream: AsyncIterable<Buffer> = path === "-" ? process.stdin : createReadStream(path, { highWaterMark: MIB });
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of stream) {
      size += chunk.length;
      if (size > maxBytes) break;
      chunks.push(chunk);
    }
  } catch (cause) {
    throw new InputError(`cannot read ${path}`, [], { cause });
  }
  if (size > maxBytes) throw new InputError(`${path} is larger than the limit of ${maxBytes / MIB} MiB`);
  return Buffer.concat(chunks);
}

export async function readTextFile(path: string, maxBytes: number): Promise<string> {
  const { decodeText } = await import("../../text/decode.ts");
  return decodeText(await readInputFile(path, maxBytes));
}
