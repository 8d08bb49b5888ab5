/** The key to which hosts seal their requests, as its Secret and its ConfigMap hold it. */
import { createPrivateKey, createPublicKey, type KeyObject } from "node:crypto";
import { fingerprintOf, isP256, type Point, pointOf } from "./keys.ts";

const PRIVATE_FIELD = "key.pem";
const PUBLIC_FIELD = "public.pem";

export interface JoinKey {
  readonly privateKey: KeyObject;
  readonly fingerprint: string;
}

interface Holder {
  readonly data?: Readonly<Record<string, string>> | undefined;
}

export function joinKeyOf(privateKey: KeyObject): JoinKey {
  return { privateKey, fingerprint: fingerprintOf(pointOf(privateKey)) };
}

export function secretData({ privateKey }: JoinKey): Record<string, string> {
  return { [PRIVATE_FIELD]: Buffer.from(privateKey.export({ format: "pem", type: "pkcs8" })).toString("base64") };
}

export function configMapData({ privateKey }: JoinKey): Record<string, string> {
  return { [PUBLIC_FIELD]: createPublicKey(privateKey).export({ format: "pem", type: "spki" }).toString() };
}

export function readJoinKey(secret: Holder | undefined): JoinKey | undefined {
  const key = readP256(() => createPrivateKey(Buffer.from(secret?.data?.[PRIVATE_FIELD] ?? "", "base64")));
  return key && joinKeyOf(key);
}

export function readPublishedKey(configMap: Holder | undefined): Point | undefined {
  const key = readP256(() => createPublicKey(configMap?.data?.[PUBLIC_FIELD] ?? ""));
  return key && pointOf(key);
}

function readP256(read: () => KeyObject): KeyObject | undefined {
  try {
    const key = read();
    return isP256(key) ? key : undefined;
  } catch {
    return undefined;
  }
}
