/** Schemas of the fields that several resources share. One definition gives the type, the check and the CRD. */
import * as v from "valibot";
import { OUT_OF_SERVICE } from "./names.ts";

/** Adds OpenAPI keywords that have no valibot action, such as CEL rules, to a field's CRD schema. */
export function openApi<T>(keywords: Record<string, unknown>): v.MetadataAction<T, Record<string, unknown>> {
  return v.metadata(keywords);
}

export function described<S extends v.GenericSchema>(
  description: string,
  schema: S,
): v.SchemaWithPipe<readonly [S, v.DescriptionAction<v.InferOutput<S>, string>]> {
  return v.pipe(schema, v.description(description));
}

export function text(maxLength: number): v.GenericSchema<string> {
  return v.pipe(v.string(), v.maxLength(maxLength));
}

export const Time = v.pipe(v.string(), openApi({ format: "date-time" }));

const KEY_NAME = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";
const KEY_PREFIX = "[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*";
const LABEL_KEY = `^(${KEY_PREFIX}/)?${KEY_NAME}$`;
const LONG_PREFIX = "^[^/]{254,}/";
const KEY_RULE = "must be a name of at most 63 letters, digits, '-', '_' and '.', with an optional DNS prefix and '/'";

export const LabelKey = v.pipe(
  v.string(),
  v.maxLength(317),
  v.regex(new RegExp(LABEL_KEY), KEY_RULE),
  v.check((key) => !new RegExp(LONG_PREFIX).test(key), "must have a prefix of at most 253 characters"),
  openApi({ not: { pattern: LONG_PREFIX } }),
);

export const LabelValue = v.pipe(
  v.string(),
  v.maxLength(63),
  v.regex(new RegExp(`^(${KEY_NAME})?$`), "must be empty, or at most 63 letters, digits, '-', '_' and '.'"),
);

export const Labels = v.pipe(
  v.record(LabelKey, LabelValue),
  v.maxEntries(64),
  openApi({
    "x-kubernetes-validations": [
      { rule: `self.all(k, k.matches('${LABEL_KEY}') && !k.matches('${LONG_PREFIX}'))`, message: `a key ${KEY_RULE}` },
    ],
  }),
);

export const TaintKey = v.pipe(
  LabelKey,
  v.check((key) => key !== OUT_OF_SERVICE, "says that a host is off, so only fencing may set it"),
  openApi({ not: { anyOf: [{ pattern: LONG_PREFIX }, { enum: [OUT_OF_SERVICE] }] } }),
);

export const Taint = v.object({
  key: described(`The taint's key. It may not be ${OUT_OF_SERVICE}.`, TaintKey),
  value: v.optional(described("The taint's value.", LabelValue)),
  effect: described(
    "What it does to pods that do not tolerate it.",
    v.picklist(["NoSchedule", "PreferNoSchedule", "NoExecute"]),
  ),
});

export const Taints = v.pipe(
  v.array(Taint),
  v.maxLength(32),
  openApi({ "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["key", "effect"] }),
);

export const Conditions = v.pipe(
  v.array(
    v.object({
      type: v.string(),
      status: v.string(),
      reason: v.optional(v.string()),
      message: v.optional(v.string()),
      lastTransitionTime: Time,
      observedGeneration: v.optional(v.pipe(v.number(), v.integer())),
    }),
  ),
  // The controller is the only writer, so tracking each entry's owner would only make every object larger.
  openApi({ "x-kubernetes-list-type": "atomic" }),
);

export const Fingerprint = v.pipe(
  v.string(),
  v.regex(/^SHA256:[A-Za-z0-9+/]{43}$/, 'must be "SHA256:" and 43 base64 characters'),
);

/** What a CRD says about a resource, besides the schemas of its spec and status. */
export interface Definition {
  readonly resource: { readonly kind: string; readonly plural: string; readonly namespaced: boolean };
  readonly description: string;
  readonly spec: v.GenericSchema;
  readonly status?: v.GenericSchema;
  /** CEL rules over the whole object. */
  readonly rules?: readonly { readonly rule: string; readonly message: string }[];
  readonly columns: readonly { name: string; jsonPath: string; type?: string; priority?: number }[];
}
