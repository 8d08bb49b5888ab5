/** A host's state always has a shape as well as a colour. */
import type { ReactNode } from "react";
import type { Row, State, Trouble } from "../../view/model.ts";

/** In the order of a host's way through them. */
export const STATE_MEANINGS: Readonly<Record<State, string>> = {
  Listed: "Not admitted yet",
  Admitted: "Let in, still joining",
  Joined: "Has all that it needs",
  Replacing: "Waits for its successor",
  Blocked: "Kept out by a decision",
  Unlisted: "Asks, but has no Host",
};

export const STATES = Object.keys(STATE_MEANINGS) as State[];

export function markClass(state: State, trouble?: Trouble): string {
  return `rc-mark rc-${state}${trouble ? " rc-troubled" : ""}`;
}

export function StateName({ state, trouble }: { state: State; trouble?: Trouble | undefined }): ReactNode {
  return (
    <span className="rc-state">
      <span className={markClass(state, trouble)} aria-hidden />
      {state}
    </span>
  );
}

const TROUBLE_WORDS: Readonly<Partial<Record<Trouble, string>>> = {
  NodeDown: "Node not Ready",
  CutOffTrying: "Cut off, still trying",
  CertificateEnding: "Certificate near its end",
  Quiet: "Agent is quiet",
};

export function reasonOf({ reason, trouble }: Row): string | undefined {
  return (trouble && TROUBLE_WORDS[trouble]) ?? reason;
}
