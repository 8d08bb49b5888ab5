import { type KeyObject, sign } from "node:crypto";
import { NODE_USER_PREFIX, NODES_GROUP } from "../api/names.ts";
import { pointOf, spkiOf } from "./keys.ts";

const TAG = { bitString: 0x03, utf8String: 0x0c, sequence: 0x30, set: 0x31 };

const hex = (digits: string) => Buffer.from(digits, "hex");
const VERSION_1 = hex("020100");
const ORGANIZATION = hex("060355040a");
const COMMON_NAME = hex("0603550403");
const NO_ATTRIBUTES = hex("a000");
const ECDSA_WITH_SHA256 = hex("300a06082a8648ce3d040302");

/**
 * The PEM request (RFC 2986) for a client certificate, as kubelet itself would make it. Only the name and the key
 * vary, and an ASN.1 library for that would be a quarter of the MachineConfig. Reading CSRs does use one.
 */
export function makeClientCsr(nodeName: string, key: KeyObject): string {
  const subject = der(TAG.sequence, part(ORGANIZATION, NODES_GROUP), part(COMMON_NAME, NODE_USER_PREFIX + nodeName));
  const info = der(TAG.sequence, VERSION_1, subject, spkiOf(pointOf(key)), NO_ATTRIBUTES);
  const signature = der(TAG.bitString, hex("00"), sign("sha256", info, key));
  const lines = der(TAG.sequence, info, ECDSA_WITH_SHA256, signature)
    .toString("base64")
    .replace(/.{1,64}/g, "$&\n");
  return `-----BEGIN CERTIFICATE REQUEST-----\n${lines}-----END CERTIFICATE REQUEST-----\n`;
}

function part(type: Buffer, value: string): Buffer {
  return der(TAG.set, der(TAG.sequence, type, der(TAG.utf8String, Buffer.from(value))));
}

function der(tag: number, ...contents: Buffer[]): Buffer {
  const body = Buffer.concat(contents);
  const { length } = body;
  const long = length < 0x100 ? [0x81, length] : [0x82, length >> 8, length & 0xff];
  return Buffer.concat([Buffer.from([tag, ...(length < 0x80 ? [length] : long)]), body]);
}
