/** Sealing text so that only the holder of one P-256 key can read it. */
import type { KeyObject } from "node:crypto";
import { compactDecrypt } from "jose/jwe/compact/decrypt";
import { CompactEncrypt } from "jose/jwe/compact/encrypt";
import { jwkOf, type Point } from "./keys.ts";

const ALGORITHMS = { alg: "ECDH-ES", enc: "A256GCM" } as const;

/** Anyone can read `header`, and nobody can change it. */
export function seal(text: string, reader: Point, header: Record<string, string> = {}): Promise<string> {
  return new CompactEncrypt(Buffer.from(text)).setProtectedHeader({ ...header, ...ALGORITHMS }).encrypt(jwkOf(reader));
}

export async function unseal(sealed: string, key: KeyObject): Promise<string> {
  const { plaintext } = await compactDecrypt(sealed, key, {
    keyManagementAlgorithms: [ALGORITHMS.alg],
    contentEncryptionAlgorithms: [ALGORITHMS.enc],
    // A stranger's few kilobytes must not inflate into many more.
    maxDecompressedLength: 0,
  });
  return new TextDecoder().decode(plaintext);
}
