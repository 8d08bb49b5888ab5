/** A TPM's RSA endorsement key, loaded and ready to open challenges. */
import { parseCertificate } from "../../src/pki/certificate.ts";
import type { Credential } from "../../src/pki/make-credential.ts";
import {
  boundObject,
  hex,
  isModulus,
  MAX_EK_CERTIFICATE_BYTES,
  MODULUS_BYTES,
  sized,
  tpmIdOf,
} from "../../src/pki/tpm-binding.ts";
import type { Commands } from "./commands.ts";
import { TpmError } from "./response.ts";

/** Where the TCG's EK Credential Profile puts a stored copy of the key, and its certificate. */
const STORED_KEY = hex("81010001");
const CERTIFICATE_INDEX = hex("01c00002");
const NV_CHUNK_BYTES = 512;

/** That profile's default template for RSA 2048, up to the modulus. */
const TEMPLATE_HEAD = Buffer.concat([
  hex("0001 000b 000300b2"),
  sized(hex("837197674484b3f81a90cc8d46a5d724fd52d76e06520b64f2a1da1b331469aa")),
  hex("0006 0080 0043 0010 0800 00000000 0100"),
]);

export class EndorsementKey {
  readonly modulus: Buffer;
  readonly id: string;
  readonly #commands: Commands;
  readonly #handle: Buffer;

  private constructor(commands: Commands, handle: Buffer, modulus: Buffer) {
    this.#commands = commands;
    this.#handle = handle;
    this.modulus = modulus;
    this.id = tpmIdOf(modulus);
  }

  /** Takes the stored copy if there is one, since some chips need minutes to derive the key. */
  static async load(commands: Commands): Promise<EndorsementKey> {
    const stored = await commands.readPublic(STORED_KEY).then(modulusOf, unlessRefused);
    const key = stored ? new EndorsementKey(commands, STORED_KEY, stored) : await EndorsementKey.#derive(commands);
    try {
      // Anyone can read the stored copy, even where a password forbids its use.
      await key.#withPolicy(async () => undefined);
      return key;
    } catch (error) {
      await key.unload();
      throw error;
    }
  }

  static async #derive(commands: Commands): Promise<EndorsementKey> {
    const template = Buffer.concat([TEMPLATE_HEAD, Buffer.alloc(MODULUS_BYTES)]);
    const { handle, publicArea } = await commands.createPrimary(template);
    const modulus = modulusOf(publicArea);
    if (modulus !== undefined) return new EndorsementKey(commands, handle, modulus);
    await flush(commands, handle);
    throw new TpmError("CreatePrimary gave another kind of key");
  }

  /** Resolves with the challenge's secret. The TPM refuses one that was made for another host key. */
  async open(challenge: Credential, keyFingerprint: string): Promise<Buffer> {
    const commands = this.#commands;
    const object = await commands.loadExternal(boundObject(keyFingerprint));
    try {
      return await this.#withPolicy((session) => commands.activateCredential(object, this.#handle, session, challenge));
    } finally {
      await flush(commands, object);
    }
  }

  /** In DER, without the padding that some vendors store after it. Many TPMs have none. */
  async certificate(): Promise<Buffer | undefined> {
    const chunks: Buffer[] = [];
    try {
      const size = Math.min(await this.#commands.nvSize(CERTIFICATE_INDEX), MAX_EK_CERTIFICATE_BYTES);
      for (let offset = 0; offset < size; offset += NV_CHUNK_BYTES) {
        chunks.push(await this.#commands.nvRead(CERTIFICATE_INDEX, offset, Math.min(NV_CHUNK_BYTES, size - offset)));
      }
    } catch (error) {
      return unlessRefused(error);
    }
    return parseCertificate(Buffer.concat(chunks))?.raw;
  }

  async unload(): Promise<void> {
    if (this.#handle !== STORED_KEY) await flush(this.#commands, this.#handle);
  }

  /** A policy session is good for one use of the key. */
  async #withPolicy<T>(use: (session: Buffer) => Promise<T>): Promise<T> {
    const session = await this.#commands.startPolicySession();
    try {
      await this.#commands.policySecret(session);
      return await use(session);
    } finally {
      await flush(this.#commands, session);
    }
  }
}

/** Gives nothing for any key but the template's. */
function modulusOf(publicArea: Buffer): Buffer | undefined {
  const [head, modulus] = [publicArea.subarray(0, TEMPLATE_HEAD.length), publicArea.subarray(TEMPLATE_HEAD.length)];
  return head.equals(TEMPLATE_HEAD) && isModulus(modulus) ? modulus : undefined;
}

/** A TPM that answers with a code is working, and lacks what was asked for. */
function unlessRefused(error: unknown): undefined {
  if (!(error instanceof TpmError) || error.responseCode === undefined) throw error;
  return undefined;
}

/** A failure here would hide the one that matters, and the kernel flushes what is left when the device is closed. */
function flush(commands: Commands, handle: Buffer): Promise<void> {
  return commands.flushContext(handle).catch(() => undefined);
}
