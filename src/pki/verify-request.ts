import { createHmac, ECDH } from "node:crypto";
import * as v from "valibot";
import { type Applicant, MAX_MACS } from "../api/enrolment.ts";
import { formerMarks, hardwareMarks, parseSerial, parseUuid } from "../api/hardware.ts";
import type { JoinRequest } from "../api/join-request.ts";
import { timestamp } from "../api/objects.ts";
import { quote, type Refusal, refuse } from "../api/refusal.ts";
import { parseAddress } from "../net/address.ts";
import { parseDnsName } from "../net/dns-name.ts";
import { parseMac } from "../net/mac.ts";
import { REQUEST_TYPE, unwrap } from "./envelope.ts";
import type { JoinKey } from "./join-key.ts";
import { fingerprintOf, hashSecret, type Point, spkiOf } from "./keys.ts";
import { isModulus, tpmIdOf } from "./tpm-binding.ts";
import type { TpmClaim } from "./tpm-challenger.ts";

const Text = v.pipe(v.string(), v.maxLength(320));
const Coordinate = v.pipe(v.string(), v.regex(/^[\w-]{43}$/));
const PublicKey = v.object({ x: Coordinate, y: Coordinate });
const Board = v.object({ serial: v.optional(Text), uuid: v.optional(Text) });
const Header = v.object({ typ: v.literal(REQUEST_TYPE), jwk: PublicKey });

const Time = v.pipe(
  v.string(),
  v.isoTimestamp(),
  v.toDate(),
  v.minValue(new Date(0)),
  v.maxValue(new Date("9999-01-01")),
  v.transform(timestamp),
);

const Bytes = v.pipe(
  v.string(),
  v.transform((text): Buffer => Buffer.from(text, "base64url")),
);

const Tpm = v.object({
  ek: v.pipe(Bytes, v.check(isModulus)),
  certificate: v.optional(Bytes),
  expires: v.optional(Time),
  answer: v.optional(Bytes),
});

const Payload = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({
    name: Text,
    requester: Text,
    // A key that is not on the curve would pin the host and then fail every attempt to seal its token.
    replyKey: v.pipe(PublicKey, v.check(isOnCurve)),
    nodeName: v.pipe(
      Text,
      v.transform((name): string => parseDnsName(name) ?? quote(name)),
    ),
    address: v.optional(v.pipe(Text, v.transform(parseAddress))),
    hardware: v.object({
      ...Board.entries,
      macs: v.pipe(
        v.array(Text),
        v.maxLength(MAX_MACS),
        v.transform((macs) => macs.flatMap((mac) => parseMac(mac) ?? [])),
      ),
    }),
    formerBoard: v.optional(Board),
    secret: v.optional(Text),
    tpm: v.optional(Tpm),
    clientCertificateExpiresAt: v.optional(Time),
    servingCertificateExpiresAt: v.optional(Time),
  }),
);

export type Verdict =
  { readonly ok: true; readonly applicant: Applicant; readonly tpmClaim: TpmClaim | undefined } | Refusal;

/** Opens the request, and checks that the key inside it signed it, for this object and this requester. Never throws. */
export async function verifyRequest(request: JoinRequest, joinKey: JoinKey): Promise<Verdict> {
  const signed = await unwrap(request.spec?.request ?? "", joinKey.privateKey).catch((error: Error) =>
    refuse("InvalidRequest", `spec.request is not validly signed and sealed: ${quote(error.message)}`),
  );
  if ("ok" in signed) return signed;

  const header = v.safeParse(Header, signed.header);
  if (!header.success) return malformed("header", header.issues[0]);
  const payload = v.safeParse(Payload, signed.payload);
  if (!payload.success) return malformed("payload", payload.issues[0]);

  const { name, secret, hardware, formerBoard, tpm, ...statement } = payload.output;
  if (name !== request.metadata.name) return refuse("InvalidRequest", "it was signed for another JoinRequest");
  if (statement.requester !== request.spec?.requester) {
    return refuse("InvalidRequest", "it was signed for another requester");
  }
  const key = header.output.jwk;
  const keyFingerprint = fingerprintOf(key);
  const applicant: Applicant = {
    ...statement,
    keyFingerprint,
    hardware: { serial: parseSerial(hardware.serial ?? ""), uuid: parseUuid(hardware.uuid ?? ""), macs: hardware.macs },
    hardwareDigests: digestMarks(hardwareMarks(hardware), saltOf(key)),
    formerDigests: formerMarks(hardware, formerBoard).flatMap((marks) =>
      [saltOf(key), formerSaltOf(key)].map((salt) => digestMarks(marks, salt)),
    ),
    secretHash: secret === undefined ? undefined : hashSecret(secret),
    claimedTpm: tpm && tpmIdOf(tpm.ek),
    // Only the controller can write a status, and it writes this once it has checked the answer.
    tpm: request.status?.tpm,
  };
  const tpmClaim = tpm && { ...tpm, modulus: tpm.ek, name, keyFingerprint, replyKey: statement.replyKey };
  return { ok: true, applicant, tpmClaim };
}

/** Names the field and leaves out its value, which may be a secret. */
function malformed(part: string, issue: v.BaseIssue<unknown>): Refusal {
  const field = v.getDotPath(issue);
  return refuse("InvalidRequest", `the signed ${part} ${field ? `has no valid ${field}` : "is not a JSON object"}`);
}

function isOnCurve(point: Point): boolean {
  try {
    // The last 65 bytes of the SubjectPublicKeyInfo are the encoded point.
    return ECDH.convertKey(spkiOf(point).subarray(-65), "prime256v1").length > 0;
  } catch {
    return false;
  }
}

function digestMarks(marks: readonly string[], salt: Buffer): string[] {
  return marks.map((mark) => createHmac("sha256", salt).update(mark).digest("base64url").slice(0, 22));
}

/**
 * The digests are copied to the Machine. Salting them with the public key, which is stored nowhere, keeps a reader of
 * Machines from trying serials against them.
 */
function saltOf(key: Point): Buffer {
  return spkiOf(key).subarray(-64);
}

/** Release 0.1.0's, which its pins still hold. HMAC hashes a key of over 64 bytes, so this one is the fingerprint. */
function formerSaltOf(key: Point): Buffer {
  return spkiOf(key);
}
