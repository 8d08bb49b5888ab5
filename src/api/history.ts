import * as v from "valibot";
import { type Definition, described, openApi, text, Time } from "./fields.ts";
import { API_VERSION } from "./names.ts";
import type { KubeObject } from "./objects.ts";
import { clusterScoped } from "./resources.ts";

export const HISTORY = clusterScoped<HistoryEntry>(API_VERSION, "HistoryEntry", "historyentries");

export const MAX_DETAIL_LENGTH = 512;

export const HistorySpec = v.pipe(
  v.object({
    host: described("The name of the Host that it is about.", text(253)),
    action: described(
      "What was done, such as Admitted, Blocked or Replaced.",
      v.pipe(v.string(), v.regex(/^[A-Z][A-Za-z]{0,31}$/)),
    ),
    detail: described(
      "On what evidence, or with what effect. It holds no serial and no secret.",
      text(MAX_DETAIL_LENGTH),
    ),
    at: described("When it was done.", Time),
    user: described(
      "Who did it. An admission policy accepts only the user whom the API server authenticated.",
      text(512),
    ),
    restoredBy: v.optional(
      described("On an entry from a backup: the user who restored it, and so vouches for it.", text(512)),
    ),
    formerName: v.optional(described("The name that the host had before it was renamed.", text(253))),
  }),
  openApi({ "x-kubernetes-validations": [{ rule: "self == oldSelf", message: "a HistoryEntry cannot be changed" }] }),
);
export type HistorySpec = v.InferOutput<typeof HistorySpec>;

export interface HistoryEntry extends KubeObject {
  spec: HistorySpec;
}

export const HISTORY_DEFINITION: Definition = {
  resource: HISTORY,
  description: 'One thing that was done to a host, for "rollcall history". It outlives its Host.',
  spec: HistorySpec,
  rules: [{ rule: "has(self.spec)", message: "spec is required" }],
  columns: [
    { name: "At", jsonPath: ".spec.at" },
    { name: "Host", jsonPath: ".spec.host" },
    { name: "Action", jsonPath: ".spec.action" },
    { name: "User", jsonPath: ".spec.user" },
    { name: "Detail", jsonPath: ".spec.detail", priority: 1 },
  ],
};
