/**
 * The wrapping of a JoinRequest's claims: signed by the host's key, and then sealed to the join key. The signature is
 * inside the seal because it gives away the host's public key, which salts the digests of its hardware.
 */
import type { KeyObject } from "node:crypto";
import { decodeProtectedHeader } from "jose/decode/protected_header";
import { EmbeddedJWK } from "jose/jwk/embedded";
import { FlattenedSign } from "jose/jws/flattened/sign";
import { flattenedVerify } from "jose/jws/flattened/verify";
import { seal, unseal } from "./jwe.ts";
import { fingerprintOf, jwkOf, type Point, pointOf } from "./keys.ts";

export const REQUEST_TYPE = "rollcall-join+json";

export interface Addressing {
  readonly hostKey: KeyObject;
  readonly joinKey: Point;
  /** Left readable, so that a flood can be sorted without opening it. */
  readonly nodeName: string;
}

/** The payload is detached and unencoded (RFC 7797), or it would grow by a third twice over. */
export async function wrap(payload: string, { hostKey, joinKey, nodeName }: Addressing): Promise<string> {
  const signed = await new FlattenedSign(Buffer.from(payload))
    .setProtectedHeader({ alg: "ES256", typ: REQUEST_TYPE, jwk: jwkOf(pointOf(hostKey)), b64: false, crit: ["b64"] })
    .sign(hostKey);
  const header = { kid: fingerprintOf(joinKey), sub: nodeName };
  return seal(`${signed.protected}..${signed.signature}\n${payload}`, joinKey, header);
}

/** Rejects unless the key in the header signed the payload. */
export async function unwrap(envelope: string, joinKey: KeyObject): Promise<{ header: unknown; payload: string }> {
  const parts = /^([\w-]+)\.\.([\w-]+)\n(.*)$/s.exec(await unseal(envelope, joinKey));
  const [, header = "", signature = "", payload = ""] = parts ?? [];
  const jws = { protected: header, signature, payload };
  const { protectedHeader } = await flattenedVerify(jws, EmbeddedJWK, { algorithms: ["ES256"] });
  return { header: protectedHeader, payload };
}

/** What can be read without the join key. Nothing vouches for it. */
export function readLabel(envelope = ""): { joinKey: string | undefined; nodeName: string | undefined } {
  const text = (value: unknown) => (typeof value === "string" ? value : undefined);
  try {
    const { kid, sub } = decodeProtectedHeader(envelope);
    return { joinKey: text(kid), nodeName: text(sub) };
  } catch {
    return { joinKey: undefined, nodeName: undefined };
  }
}
