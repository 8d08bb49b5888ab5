import * as v from "valibot";
import { CONDITIONS, findCondition } from "./conditions.ts";
import { Conditions, type Definition, described, text, Time } from "./fields.ts";
import { API_VERSION } from "./names.ts";
import type { Condition, KubeObject } from "./objects.ts";
import { namespaced } from "./resources.ts";

export const JOIN_REQUESTS = namespaced<JoinRequest>(API_VERSION, "JoinRequest");

export const MAX_SEALED_REQUEST_LENGTH = 8192;

const Spec = v.object({
  requester: described("The user who filed the request. An admission policy refuses any other name.", text(320)),
  request: described(
    "The host's claims and a one-time key for the answer: signed by the host's key, then sealed to the join key.",
    text(MAX_SEALED_REQUEST_LENGTH),
  ),
});

const Challenge = v.object({
  blob: described("The secret, encrypted and bound to the host's key.", v.string()),
  seed: described("What opens the blob, encrypted to the TPM's endorsement key.", v.string()),
  expires: described("The answer must come by this time.", Time),
});
export type Challenge = v.InferOutput<typeof Challenge>;

const Status = v.partial(
  v.object({
    nodeName: described("The name that the host claims.", v.string()),
    address: described("The primary address that the host claims.", v.string()),
    keyFingerprint: described("The key that signed the request.", v.string()),
    challenge: described("What the host's TPM must open. The answer comes in another request.", Challenge),
    tpm: described("The ID of the TPM that the host has proved.", v.string()),
    sealedToken: described("A JWE that only the requester can open, with a 10-minute token.", v.string()),
    conditions: described("Admitted, with the reason.", Conditions),
  }),
);

export interface JoinRequest extends KubeObject {
  spec?: v.InferOutput<typeof Spec>;
  status?: v.InferOutput<typeof Status>;
}

export function answerOf(request: JoinRequest | undefined): Condition | undefined {
  return findCondition(request, CONDITIONS.admitted);
}

export const JOIN_REQUEST_DEFINITION: Definition = {
  resource: JOIN_REQUESTS,
  description: "A host's request for a token. Agents file these and the controller deletes them.",
  spec: Spec,
  status: Status,
  columns: [
    { name: "Node", jsonPath: ".status.nodeName" },
    { name: "Address", jsonPath: ".status.address" },
    { name: "Admitted", jsonPath: ".status.conditions[0].status" },
    { name: "Reason", jsonPath: ".status.conditions[0].reason" },
    { name: "Key", jsonPath: ".status.keyFingerprint" },
    { name: "Requester", jsonPath: ".spec.requester", priority: 1 },
    { name: "Message", jsonPath: ".status.conditions[0].message", priority: 1 },
  ],
};
