/** TPM2_MakeCredential, which needs no TPM. It is "Credential Protection" in part 1 of the TPM 2.0 library. */
import { constants, createCipheriv, createHmac, createPublicKey, publicEncrypt, randomBytes } from "node:crypto";
import { hex, sized } from "./tpm-binding.ts";

export interface Credential {
  readonly blob: Buffer;
  readonly seed: Buffer;
}

/** Only the TPM with this endorsement key can get the secret back, and only while it holds an object of this name. */
export function makeCredential(modulus: Buffer, objectName: Buffer, secret: Buffer): Credential {
  const key = createPublicKey({ format: "jwk", key: { kty: "RSA", n: modulus.toString("base64url"), e: "AQAB" } });
  const seed = randomBytes(32);
  const cipher = createCipheriv("aes-128-cfb", derive(seed, "STORAGE", objectName, 128), Buffer.alloc(16));
  const encrypted = Buffer.concat([cipher.update(sized(secret)), cipher.final()]);
  const integrityKey = derive(seed, "INTEGRITY", Buffer.alloc(0), 256);
  const integrity = createHmac("sha256", integrityKey).update(encrypted).update(objectName).digest();
  const oaep = { padding: constants.RSA_PKCS1_OAEP_PADDING, oaepHash: "sha256", oaepLabel: Buffer.from("IDENTITY\0") };
  return { blob: Buffer.concat([sized(integrity), encrypted]), seed: publicEncrypt({ key, ...oaep }, seed) };
}

/** The TPM's KDFa. One round of SHA-256 gives as many bits as we ever ask for. */
function derive(seed: Buffer, label: string, context: Buffer, bits: 128 | 256): Buffer {
  const length = hex(bits.toString(16).padStart(8, "0"));
  const input = Buffer.concat([hex("00000001"), Buffer.from(`${label}\0`), context, length]);
  const block = createHmac("sha256", seed).update(input).digest();
  return block.subarray(0, bits / 8);
}
