/** Each decision that shows on a Host has an entry in the history. */
import type { Json } from "../../cluster/client.ts";
import type { Change } from "./store.ts";

export interface Decision {
  readonly host: string;
  readonly action: string;
  /** What the entry's detail must hold. */
  readonly naming?: string;
}

export function decisionsIn({ name: host, before, after }: Change): Decision[] {
  if (after === undefined) return [{ host, action: "Removed" }];
  const [old, { spec, status }] = [before ?? { spec: {} }, after];
  const decisions: Decision[] = [];
  const key = status?.keyFingerprint;
  if (key !== undefined && key !== old.status?.keyFingerprint)
    decisions.push({ host, action: "Admitted", naming: key });
  if (spec.cutOff && !old.spec.cutOff) decisions.push({ host, action: "Blocked" });
  if (old.spec.blocked && !spec.blocked) decisions.push({ host, action: "Unblocked" });
  if (spec.replacement && spec.replacement.id !== old.spec.replacement?.id) {
    decisions.push({ host, action: spec.replacement.by === "operator" ? "Replaced" : "Rejoined" });
  }
  return decisions;
}

export function isRecorded({ host, action, naming = "" }: Decision, entries: readonly Json[]): boolean {
  return entries.some(({ spec }) => spec.host === host && spec.action === action && spec.detail.includes(naming));
}
