/** The controller's answer, readable only with the one-time key that the request named. */
import type { KeyObject } from "node:crypto";
import { compactDecrypt } from "jose/jwe/compact/decrypt";
import { CompactEncrypt } from "jose/jwe/compact/encrypt";
import type { Grant } from "../api/enrolment.ts";
import { jwkOf, type Point } from "./keys.ts";

const ALGORITHMS = { alg: "ECDH-ES", enc: "A256GCM" } as const;

export function sealGrant(grant: Grant, replyKey: Point): Promise<string> {
  return new CompactEncrypt(Buffer.from(JSON.stringify(grant))).setProtectedHeader(ALGORITHMS).encrypt(jwkOf(replyKey));
}

export async function openGrant(sealed: string, replyKey: KeyObject): Promise<Grant> {
  const { plaintext } = await compactDecrypt(sealed, replyKey, {
    keyManagementAlgorithms: [ALGORITHMS.alg],
    contentEncryptionAlgorithms: [ALGORITHMS.enc],
  });
  return JSON.parse(new TextDecoder().decode(plaintext)) as Grant;
}
