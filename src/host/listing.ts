/** Whether an operator listed a Host, as opposed to its being made by an adoption or by a command. */
import type { Host } from "../api/host.ts";
import { ANNOTATIONS, GROUP } from "../api/names.ts";
import { recordedPin } from "./pin.ts";

/** An inventory puts this on each of its Hosts. */
export const LISTED_FIELDS = `${GROUP}/listed-fields`;

const SIGNS_OF_A_FILE = [LISTED_FIELDS, "kubectl.kubernetes.io/last-applied-configuration"];

export function isListed(host: Host): boolean {
  const { annotations = {} } = host.metadata;
  if (SIGNS_OF_A_FILE.some((key) => key in annotations)) return true;
  if (ANNOTATIONS.unlisted in annotations) return false;
  const {
    blocked,
    cutOff,
    approval,
    claimApproval: _,
    renaming: __,
    replacement,
    retired,
    ...listing
  } = host.spec ?? {};
  // Release 0.1.0 marked neither kind. What it made by itself has nothing but a decision or a pin.
  const isBare = Object.values(listing).every((value) => value === undefined);
  return !isBare || (blocked ?? cutOff ?? approval ?? replacement ?? retired ?? recordedPin(host)) === undefined;
}

/** Blocking a stranger makes a Host for it. Undoing the block must not count as letting it in. */
export function isOnlyUnblocked(host: Host | undefined): boolean {
  return host?.spec?.blocked === false && recordedPin(host) === undefined && !isListed(host);
}
