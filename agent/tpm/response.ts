/** Reading what a TPM sends back. A broken one may send anything, and then these throw a TpmError and nothing else. */

/** The kernel's limit for a command or a response. */
export const MAX_RESPONSE_BYTES = 4096;
const HEADER_BYTES = 10;
export const TAGS = { plain: 0x8001, authorised: 0x8002 } as const;
const TPM_1_2_TAG = 0x00c4;

export class TpmError extends Error {
  /** The TPM's own code, if it gave one. */
  readonly responseCode: number | undefined;

  constructor(message: string, responseCode?: number) {
    super(message);
    this.responseCode = responseCode;
  }
}

/** Takes one field after another off the front of some bytes. */
export class Fields {
  #rest: Buffer;

  constructor(bytes: Buffer) {
    this.#rest = bytes;
  }

  get rest(): Buffer {
    return this.#rest;
  }

  bytes(length: number): Buffer {
    if (length > this.#rest.length) throw new TpmError("the response is cut short");
    const taken = this.#rest.subarray(0, length);
    this.#rest = this.#rest.subarray(length);
    return taken;
  }

  uint(length: 2 | 4): number {
    return this.bytes(length).readUIntBE(0, length);
  }

  sized(): Buffer {
    return this.bytes(this.uint(2));
  }
}

/** Whether there is no more to wait for. The kernel gives a response in one piece, and a stream need not. */
export function isWhole(received: Buffer): boolean {
  if (received.length < HEADER_BYTES) return false;
  const size = received.readUInt32BE(2);
  return received.length >= size || size > MAX_RESPONSE_BYTES;
}

export interface Response {
  /** Of what the command has loaded or started. */
  readonly handle: Buffer;
  readonly parameters: Fields;
}

/** The bytes do not say whether they hold a handle: that depends on the command. */
export function parseResponse(bytes: Buffer, hasHandle: boolean): Response {
  const fields = new Fields(bytes);
  const [tag, size, code] = [fields.uint(2), fields.uint(4), fields.uint(4)];
  if (tag === TPM_1_2_TAG) throw new TpmError("this is a TPM 1.2");
  if ((tag !== TAGS.plain && tag !== TAGS.authorised) || size !== bytes.length) {
    throw new TpmError("the response is not a TPM's");
  }
  if (code !== 0) throw new TpmError(`code ${code.toString(16).toUpperCase()}`, code);
  const handle = fields.bytes(hasHandle ? 4 : 0);
  return { handle, parameters: new Fields(tag === TAGS.authorised ? fields.bytes(fields.uint(4)) : fields.rest) };
}
