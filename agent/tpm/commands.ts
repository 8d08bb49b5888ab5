/** The TPM 2.0 commands that the agent uses, as part 3 of the TPM 2.0 library lays them out. None stores anything. */
import { randomBytes } from "node:crypto";
import type { Credential } from "../../src/pki/make-credential.ts";
import { type BoundObject, hex, sized } from "../../src/pki/tpm-binding.ts";
import { backoffMs, sleep } from "../../src/runtime/backoff.ts";
import { describeError } from "../../src/runtime/text.ts";
import type { Device } from "./device.ts";
import { Fields, parseResponse, type Response, TAGS, TpmError } from "./response.ts";

const CODES = {
  CreatePrimary: 0x131,
  ActivateCredential: 0x147,
  NV_Read: 0x14e,
  PolicySecret: 0x151,
  FlushContext: 0x165,
  LoadExternal: 0x167,
  NV_ReadPublic: 0x169,
  ReadPublic: 0x173,
  StartAuthSession: 0x176,
} as const;

const NO_HANDLE = hex("40000007");
const EMPTY_PASSWORD = hex("40000009");
const ENDORSEMENT_HIERARCHY = hex("4000000b");

/** Out of room for objects or sessions, yielded, testing itself, or asking outright for a retry. */
const BUSY_CODES = [0x902, 0x903, 0x908, 0x90a, 0x922];
const BUSY = { retries: 14, firstMs: 10, maxMs: 2000 };

interface Command<T> {
  readonly handles?: Buffer[];
  /** A session for each handle that needs authority. */
  readonly sessions?: Buffer[];
  readonly parameters?: Buffer[];
  readonly givesHandle?: boolean;
  readonly read: (response: Response) => T;
}

const LOADS = { givesHandle: true, read: ({ handle }: Response) => handle };
const firstField = ({ parameters }: Response) => parameters.sized();
const nothing = () => undefined;

export class Commands {
  readonly #device: Device;
  /** The command that the TPM is working on, or was last given. */
  latest = "";

  constructor(device: Device) {
    this.#device = device;
  }

  /** Resolves with the key's public area. */
  readPublic(key: Buffer): Promise<Buffer> {
    return this.#run("ReadPublic", { handles: [key], read: firstField });
  }

  /** Derives a key from the endorsement seed. The same template always gives the same key. */
  createPrimary(template: Buffer): Promise<{ handle: Buffer; publicArea: Buffer }> {
    return this.#run("CreatePrimary", {
      handles: [ENDORSEMENT_HIERARCHY],
      sessions: [EMPTY_PASSWORD],
      // No password or data for the key; then the template; then no outside information and no PCRs.
      parameters: [hex("0004 0000 0000"), sized(template), hex("0000 00000000")],
      givesHandle: true,
      read: (response) => ({ handle: response.handle, publicArea: firstField(response) }),
    });
  }

  startPolicySession(): Promise<Buffer> {
    // No salt, a policy session, no encryption, SHA-256.
    const parameters = [sized(randomBytes(16)), hex("0000 01 0010 000b")];
    return this.#run("StartAuthSession", { handles: [NO_HANDLE, NO_HANDLE], parameters, ...LOADS });
  }

  /** Meets the endorsement key's policy, which asks for the endorsement hierarchy's password. */
  policySecret(session: Buffer): Promise<void> {
    return this.#run("PolicySecret", {
      handles: [ENDORSEMENT_HIERARCHY, session],
      sessions: [EMPTY_PASSWORD],
      parameters: [hex("0000 0000 0000 00000000")],
      read: nothing,
    });
  }

  loadExternal({ sensitiveArea, publicArea }: BoundObject): Promise<Buffer> {
    return this.#run("LoadExternal", { parameters: [sized(sensitiveArea), sized(publicArea), NO_HANDLE], ...LOADS });
  }

  /** Resolves with the credential's secret. */
  activateCredential(object: Buffer, key: Buffer, session: Buffer, { blob, seed }: Credential): Promise<Buffer> {
    return this.#run("ActivateCredential", {
      handles: [object, key],
      sessions: [EMPTY_PASSWORD, session],
      parameters: [sized(blob), sized(seed)],
      read: firstField,
    });
  }

  flushContext(handle: Buffer): Promise<void> {
    return this.#run("FlushContext", { parameters: [handle], read: nothing });
  }

  /** Resolves with how many bytes the index holds, which is the last field of its public area. */
  nvSize(index: Buffer): Promise<number> {
    const read = (response: Response) => new Fields(firstField(response).subarray(-2)).uint(2);
    return this.#run("NV_ReadPublic", { handles: [index], read });
  }

  nvRead(index: Buffer, offset: number, count: number): Promise<Buffer> {
    const parameters = [uint(count, 2), uint(offset, 2)];
    return this.#run("NV_Read", { handles: [index, index], sessions: [EMPTY_PASSWORD], parameters, read: firstField });
  }

  async #run<T>(name: keyof typeof CODES, command: Command<T>): Promise<T> {
    const bytes = encode(CODES[name], command);
    this.latest = name;
    for (let retries = 0; ; retries++) {
      try {
        return command.read(parseResponse(await this.#device.exchange(bytes), command.givesHandle ?? false));
      } catch (error) {
        const code = error instanceof TpmError ? error.responseCode : undefined;
        const mayPass = BUSY_CODES.includes(code ?? 0) && retries < BUSY.retries;
        if (!mayPass) throw new TpmError(`${name} failed: ${describeError(error)}`, code);
      }
      await sleep(backoffMs(retries, BUSY));
    }
  }
}

function encode(code: number, { handles = [], sessions = [], parameters = [] }: Command<unknown>): Buffer {
  // Each has no nonce, stays open afterwards, and has an empty password.
  const authorisations = Buffer.concat(sessions.flatMap((session) => [session, hex("0000 01 0000")]));
  const [tag, area] =
    sessions.length > 0 ? [TAGS.authorised, [uint(authorisations.length, 4), authorisations]] : [TAGS.plain, []];
  const body = Buffer.concat([uint(code, 4), ...handles, ...area, ...parameters]);
  return Buffer.concat([uint(tag, 2), uint(6 + body.length, 4), body]);
}

function uint(value: number, length: 2 | 4): Buffer {
  const bytes = Buffer.alloc(length);
  bytes.writeUIntBE(value, 0, length);
  return bytes;
}
