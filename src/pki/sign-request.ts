import { type KeyObject, randomBytes } from "node:crypto";
import { CompactSign } from "jose/jws/compact/sign";
import type { Statement } from "../api/enrolment.ts";
import type { JoinRequest } from "../api/join-request.ts";
import { NAMESPACE } from "../api/names.ts";
import { jwkOf, pointOf } from "./keys.ts";

export const REQUEST_TYPE = "rollcall-join+json";

export interface Signer {
  readonly hostKey: KeyObject;
  /** A key made for this request alone, which opens the answer. */
  readonly replyKey: KeyObject;
  readonly requester: string;
}

/** Anyone with the bootstrap credential can `get` a request, so its name is the secret that keeps it private. */
export async function signRequest(
  statement: Statement,
  { hostKey, replyKey, requester }: Signer,
): Promise<JoinRequest> {
  const name = randomBytes(16).toString("hex");
  const payload = JSON.stringify({ ...statement, name, requester, replyKey: pointOf(replyKey) });
  const request = await new CompactSign(Buffer.from(payload))
    .setProtectedHeader({ alg: "ES256", typ: REQUEST_TYPE, jwk: jwkOf(pointOf(hostKey)) })
    .sign(hostKey);
  return { metadata: { name, namespace: NAMESPACE }, spec: { requester, request } };
}
