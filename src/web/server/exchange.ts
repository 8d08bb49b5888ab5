/** Reading a request's body and writing an answer. */
import { once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import * as v from "valibot";
import { InputError } from "../../api/input-error.ts";
import { printable } from "../../runtime/text.ts";

const MAX_JSON_BYTES = 4 * 2 ** 20;

/** A browser shows markup as text by itself, but would obey a direction override in a host's name. */
function toJson(value: unknown): string {
  return JSON.stringify(value, (_, each: unknown) => (typeof each === "string" ? printable(each) : each));
}

export function sendJson(response: ServerResponse, status: number, value: unknown): void {
  response.writeHead(status, { "Content-Type": "application/json" }).end(toJson(value));
}

/** One line of JSON for each value, no faster than the browser takes them, until it goes away. */
export async function sendLines(
  response: ServerResponse,
  values: (gone: AbortSignal) => AsyncIterable<unknown>,
): Promise<void> {
  const gone = new AbortController();
  response.on("close", () => gone.abort()).writeHead(200, { "Content-Type": "application/x-ndjson" });
  for await (const value of values(gone.signal)) {
    if (!response.write(`${toJson(value)}\n`)) await once(response, "drain", gone).catch(() => undefined);
  }
  response.end();
}

export async function readBytes(request: IncomingMessage, maxBytes: number, what: string): Promise<Buffer> {
  const length = Number(request.headers["content-length"]);
  if (Number.isNaN(length)) throw new InputError("the request does not give its length");
  if (length > maxBytes) throw new InputError(`${what} is larger than ${maxBytes / 2 ** 20} MiB`);
  return Buffer.concat(await request.toArray());
}

export async function readJson<T>(request: IncomingMessage, schema: v.GenericSchema<unknown, T>): Promise<T> {
  const text = (await readBytes(request, MAX_JSON_BYTES, "the request")).toString();
  const parsed = v.safeParse(v.pipe(v.string(), v.parseJson(), schema), text);
  if (parsed.success) return parsed.output;
  const problems = parsed.issues.map((issue) => [v.getDotPath(issue), issue.message].filter(Boolean).join(": "));
  throw new InputError("the request is not valid", problems);
}
