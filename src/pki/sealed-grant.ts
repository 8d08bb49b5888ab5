/** The controller's answer, readable only with the one-time key that the request named. */
import type { KeyObject } from "node:crypto";
import type { Grant } from "../api/enrolment.ts";
import { seal, unseal } from "./jwe.ts";
import type { Point } from "./keys.ts";

export function sealGrant(grant: Grant, replyKey: Point): Promise<string> {
  return seal(JSON.stringify(grant), replyKey);
}

export async function openGrant(sealed: string, replyKey: KeyObject): Promise<Grant> {
  return JSON.parse(await unseal(sealed, replyKey)) as Grant;
}
