/** What a HostPool says, and records, about making sure that a lost member is off. */
import * as v from "valibot";
import { BMC_REASONS, type BmcReason } from "../../api/bmc-reasons.ts";
import { described, Time } from "../../api/fields.ts";

export const FencingMode = v.picklist(["None", "External", "PowerOff"]);
export const DEFAULT_MAX_FENCED = 1;

export const Fence = v.object({
  host: described("The Host.", v.string()),
  step: described(
    "Intended: nothing was sent yet. Switching: ForceOff may have been sent. Off: the BMC reported Off twice.",
    v.picklist(["Intended", "Switching", "Off"]),
  ),
  since: described("When the fence began. The taint that it sets has this as its timeAdded.", Time),
});
export type Fence = v.InferOutput<typeof Fence>;

export const BmcCheck = v.object({
  host: described("The Host.", v.string()),
  at: described("When this was found.", Time),
  bmc: described("A digest of the spec.bmc that was used.", v.string()),
  fault: v.optional(described("Why the BMC could not be used.", v.picklist(Object.keys(BMC_REASONS) as BmcReason[]))),
  secret: v.optional(described("After a refused login: which version of the Secret was used.", v.string())),
});
export type BmcCheck = v.InferOutput<typeof BmcCheck>;
