/** The answer that a rule gives when it does not pass. */
import { type Reason, REASONS } from "./reasons.ts";

/** A refusal is a result: it is recorded and shown, never thrown. */
export interface Refusal {
  readonly ok: false;
  readonly reason: Reason;
  readonly message: string;
  /** The name of the Host, Machine or Node that has what was claimed. */
  readonly holder?: string;
}

export function refuse(reason: Reason, message: string = REASONS[reason].meaning): Refusal {
  return { ok: false, reason, message };
}

const MAX_QUOTED_LENGTH = 80;

/** Puts text from a host into a message: short, quoted, and in printable ASCII. */
export function quote(text: string): string {
  const shown = text.length > MAX_QUOTED_LENGTH ? `${text.slice(0, MAX_QUOTED_LENGTH)}...` : text;
  return `"${shown.replace(/[^ -~]/g, "?")}"`;
}
