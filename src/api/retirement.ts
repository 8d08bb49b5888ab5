import * as v from "valibot";
import { type Definition, described, Fingerprint, openApi, text } from "./fields.ts";
import { Match, RetiredEntry } from "./host.ts";
import { API_VERSION } from "./names.ts";
import type { KubeObject } from "./objects.ts";
import { clusterScoped } from "./resources.ts";

export const RETIREMENTS = clusterScoped<Retirement>(API_VERSION, "Retirement");

const THINGS = ["keyFingerprint", "secretHash", "hardware", "publicSerial", "nodeName"];

export const RetirementSpec = v.pipe(
  v.object({
    host: described("The name of the Host from which it was retired.", text(253)),
    ...v.pick(RetiredEntry, ["cause", "by", "at"]).entries,
    keyFingerprint: v.optional(described("A host key. It is refused under every name.", Fingerprint)),
    secretHash: v.optional(described("A spent join secret. It is refused under every name.", Match.entries.secretHash)),
    hardware: v.optional(
      described(
        "A board or a TPM. It is refused under this Host's name only.",
        v.pick(Match, ["serial", "uuid", "mac", "tpm"]),
      ),
    ),
    ...v.pick(RetiredEntry, ["publicSerial", "nodeName", "nodeUID"]).entries,
  }),
  openApi({
    "x-kubernetes-validations": [
      { rule: "self == oldSelf", message: "a Retirement cannot be changed" },
      {
        rule: `[${THINGS.map((thing) => `has(self.${thing})`).join(", ")}].exists_one(given, given)`,
        message: `give exactly one of ${THINGS.join(", ")}`,
      },
    ],
  }),
);
export type RetirementSpec = v.InferOutput<typeof RetirementSpec>;

export interface Retirement extends KubeObject {
  spec: RetirementSpec;
}

export const RETIREMENT_DEFINITION: Definition = {
  resource: RETIREMENTS,
  description: "One key, secret, board, serial or node name that no longer counts as a host. It outlives its Host.",
  spec: RetirementSpec,
  rules: [{ rule: "has(self.spec)", message: "spec is required" }],
  columns: [
    { name: "Host", jsonPath: ".spec.host" },
    { name: "Cause", jsonPath: ".spec.cause" },
    { name: "Key", jsonPath: ".spec.keyFingerprint" },
    { name: "Node", jsonPath: ".spec.nodeName" },
    { name: "By", jsonPath: ".spec.by", priority: 1 },
  ],
};
