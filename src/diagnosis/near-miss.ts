/** Likely mistakes behind a `NotListed`. Only an operator is told of them, since they would give a serial away. */
import { acceptsName } from "../host/names.ts";
import { expectedMatch } from "../host/proofs.ts";
import type { Target } from "../host/state.ts";
import type { Asking } from "../registration/admission/asking.ts";

export interface NearMiss {
  readonly cause: string;
  readonly remedy: string;
}

export interface Surroundings extends Target {
  /** A Host that waits, under another name, for the serial of the host that asks. */
  readonly listedAs: string | undefined;
  /** A host that has this Host's serial and asks for another name. */
  readonly misnamed: Asking | undefined;
}

const APPLY = "rollcall inventory apply FILE";

export function nearMiss({ hardware: { serial } }: Asking, seen: Surroundings): NearMiss | undefined {
  const { name, listedAs, misnamed } = seen;
  // The serials of one delivery often differ in one character, so an exact match elsewhere says more.
  if (listedAs !== undefined && misnamed !== undefined && acceptsName(listedAs, misnamed.nodeName)) {
    return {
      cause: `${name} and ${listedAs} seem swapped, since each has the serial that is listed for the other`,
      remedy: `exchange their serials in the inventory, or their names in DHCP and DNS; then: ${APPLY}`,
    };
  }
  if (listedAs !== undefined) {
    return {
      cause: `its serial is listed as ${listedAs}`,
      remedy: `on the host: hostnamectl set-hostname ${listedAs}`,
    };
  }
  const listed = expectedMatch(seen).serial;
  if (serial === undefined || listed === undefined || !isOneSlipApart(serial, listed)) return undefined;
  return {
    cause: `its serial ${serial} is one character away from the listed ${listed}`,
    remedy: `if the chassis bears the host's serial, correct the inventory, then: ${APPLY}`,
  };
}

/** One character changed, added or left out, or two neighbours exchanged. */
export function isOneSlipApart(a: string, b: string): boolean {
  if (a === b) return false;
  let at = 0;
  while (a[at] === b[at]) at++;
  const isSameAfter = (inA: number, inB: number) => a.slice(at + inA) === b.slice(at + inB);
  const isExchanged = a[at] === b[at + 1] && a[at + 1] === b[at] && isSameAfter(2, 2);
  return isSameAfter(1, 1) || isSameAfter(1, 0) || isSameAfter(0, 1) || isExchanged;
}
