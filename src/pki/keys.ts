import { createHash, createPublicKey, generateKeyPairSync, type KeyObject } from "node:crypto";

/** P-256, because FIPS mode rules out the 25519 family. */
export function generateKey(): KeyObject {
  return generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey;
}

export function isP256(key: KeyObject): boolean {
  return key.asymmetricKeyDetails?.namedCurve === "prime256v1";
}

/** A P-256 public key's coordinates, in base64url as a JWK has them. */
export interface Point {
  readonly x: string;
  readonly y: string;
}

export function pointOf(key: KeyObject): Point {
  const { x = "", y = "" } = (key.type === "public" ? key : createPublicKey(key)).export({ format: "jwk" });
  return { x, y };
}

export function jwkOf({ x, y }: Point): { kty: string; crv: string; x: string; y: string } {
  return { kty: "EC", crv: "P-256", x, y };
}

/** All of a P-256 SubjectPublicKeyInfo that comes before the coordinates. */
const SPKI_PREFIX = Buffer.from("3059301306072a8648ce3d020106082a8648ce3d03010703420004", "hex");

/** The key's SubjectPublicKeyInfo in DER. Asking OpenSSL's encoder for it costs more than a signature. */
export function spkiOf({ x, y }: Point): Buffer {
  return Buffer.concat([SPKI_PREFIX, Buffer.from(x, "base64url"), Buffer.from(y, "base64url")]);
}

export function fingerprintOf(point: Point): string {
  return `SHA256:${createHash("sha256").update(spkiOf(point)).digest("base64").replace(/=$/, "")}`;
}

/** A join secret is random and long, so a plain hash keeps it. */
export function hashSecret(secret: string): string {
  return `sha256:${createHash("sha256").update(secret).digest("hex")}`;
}
