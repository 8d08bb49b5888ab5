/** The lines of `rollcall explain`. */
import { type Reason, REASONS, type Step } from "../api/reasons.ts";
import type { Refusal } from "../api/refusal.ts";

export type Finding =
  | { readonly step: Step; readonly state: "ok" | "skipped" | "note"; readonly message: string }
  | {
      readonly step: Step;
      readonly state: "blocked";
      readonly message: string;
      readonly reason: Reason;
      readonly remedy: string;
    };

export function passed(step: Step, message: string): Finding {
  return { step, state: "ok", message };
}

export function skipped(step: Step, message: string): Finding {
  return { step, state: "skipped", message };
}

/** The reason's own remedy serves unless the case allows a more exact one. */
export function blocked(
  step: Step,
  { reason, message, holder }: Refusal,
  remedy: string = REASONS[reason].remedy,
): Finding {
  return { step, state: "blocked", reason, message, remedy: remedy.replace("HOLDER", holder ?? "HOLDER") };
}
