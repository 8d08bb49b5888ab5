import { type KeyObject, randomBytes } from "node:crypto";
import type { Statement } from "../api/enrolment.ts";
import type { JoinRequest } from "../api/join-request.ts";
import { NAMESPACE } from "../api/names.ts";
import { wrap } from "./envelope.ts";
import { fingerprintOf, type Point, pointOf } from "./keys.ts";
import { answerFor } from "./tpm-binding.ts";

/** Room for a serial, a UUID and a secret, so that a request's length does not give theirs away. */
const HIDDEN_LENGTH = 320;

export interface Signer {
  readonly hostKey: KeyObject;
  /** A key made for this request alone, which opens the answer. */
  readonly replyKey: KeyObject;
  readonly requester: string;
  /** The controller's key, to which the request is sealed. */
  readonly joinKey: Point;
  /** The modulus of the TPM's endorsement key. */
  readonly ek?: Buffer | undefined;
  readonly opened?: OpenedChallenge | undefined;
}

export interface OpenedChallenge {
  readonly secret: Buffer;
  readonly expires: string;
  readonly certificate?: Buffer | undefined;
}

export async function signRequest(statement: Statement, signer: Signer): Promise<JoinRequest> {
  const { hostKey, requester, joinKey, ek, opened } = signer;
  const [name, replyKey] = [randomBytes(16).toString("hex"), pointOf(signer.replyKey)];
  const answer =
    opened && answerFor(opened.secret, { name, replyKey, keyFingerprint: fingerprintOf(pointOf(hostKey)) });
  const tpm = ek && {
    ek: ek.toString("base64url"),
    certificate: opened?.certificate?.toString("base64url"),
    expires: opened?.expires,
    answer: answer?.toString("base64url"),
  };
  const payload = JSON.stringify({ ...statement, name, requester, replyKey, tpm }) + padding(statement);
  const request = await wrap(payload, { hostKey, joinKey, nodeName: statement.nodeName });
  return { metadata: { name, namespace: NAMESPACE }, spec: { requester, request } };
}

function padding({ hardware: { serial, uuid }, formerBoard, secret }: Statement): string {
  // Written with their commas, as they stand in the payload.
  const hidden = JSON.stringify({ serial, uuid, formerBoard, secret, last: 0 });
  return " ".repeat(Math.max(0, HIDDEN_LENGTH - hidden.length));
}
