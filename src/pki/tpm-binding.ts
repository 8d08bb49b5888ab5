/** What the agent and the controller must each work out for themselves, with the same result, to prove a TPM. */
import { createHash, createHmac } from "node:crypto";
import type { Point } from "./keys.ts";

export const MODULUS_BYTES = 256;
/** A longer certificate does not fit into a request, and counts as absent. */
export const MAX_EK_CERTIFICATE_BYTES = 2048;

/** An RSA 2048 SubjectPublicKeyInfo, before and after its modulus. The exponent is 65537. */
const SPKI_HEAD = hex("30820122 300d06092a864886f70d0101010500 0382010f00 3082010a 0282010100");
const SPKI_TAIL = hex("0203010001");

export function hex(digits: string): Buffer {
  return Buffer.from(digits.replaceAll(" ", ""), "hex");
}

/** The TPM's form for a value of any length: two bytes of length, and then the bytes. */
export function sized(...parts: Buffer[]): Buffer {
  const bytes = Buffer.concat([Buffer.alloc(2), ...parts]);
  bytes.writeUInt16BE(bytes.length - 2);
  return bytes;
}

/** OpenSSL throws when it is asked to encrypt to a modulus that is short or even. */
export function isModulus(bytes: Buffer): boolean {
  return bytes.length === MODULUS_BYTES && bytes.readUInt8(0) >= 0x80 && bytes.readUInt8(MODULUS_BYTES - 1) % 2 === 1;
}

export function endorsementSpki(modulus: Buffer): Buffer {
  return Buffer.concat([SPKI_HEAD, modulus, SPKI_TAIL]);
}

/** A TPM's ID is the SHA-256 of its endorsement key's SubjectPublicKeyInfo. */
export function tpmIdOf(modulus: Buffer): string {
  return sha256(endorsementSpki(modulus)).toString("hex");
}

export interface BoundObject {
  readonly sensitiveArea: Buffer;
  readonly publicArea: Buffer;
  readonly name: Buffer;
}

/**
 * A TPM opens a challenge only for the object that it names. This data object holds the host key's fingerprint, so an
 * agent that is handed a challenge for somebody else's key cannot answer it.
 */
export function boundObject(keyFingerprint: string): BoundObject {
  const seed = Buffer.alloc(32);
  const data = Buffer.from(keyFingerprint.replace("SHA256:", ""), "base64");
  // A keyed hash, named by SHA-256, with userWithAuth and noDA, no policy and no scheme.
  const publicArea = Buffer.concat([hex("0008 000b 00000440 0000 0010"), sized(sha256(seed, data))]);
  const sensitiveArea = Buffer.concat([hex("0008 0000"), sized(seed), sized(data)]);
  return { sensitiveArea, publicArea, name: Buffer.concat([hex("000b"), sha256(publicArea)]) };
}

/** The one request for which an answer counts. */
export interface Answering {
  readonly name: string;
  readonly keyFingerprint: string;
  readonly replyKey: Point;
}

/** Shows that the challenge was opened, without giving its secret away. */
export function answerFor(secret: Buffer, { name, keyFingerprint, replyKey }: Answering): Buffer {
  const lines = ["rollcall-tpm-1", name, keyFingerprint, replyKey.x, replyKey.y];
  return createHmac("sha256", secret).update(lines.join("\n")).digest();
}

function sha256(...parts: Buffer[]): Buffer {
  return createHash("sha256").update(Buffer.concat(parts)).digest();
}
