/** Keeps what can admit a host out of the sentences that are shown to somebody who may only look. */
import type { Hardware } from "../../api/hardware.ts";
import { canonicalMatch, type Host } from "../../api/host.ts";

export const WITHHELD = "(withheld)";

export function proofsOfHost(host: Host | undefined): string[] {
  const { match, replacement, retired = [] } = host?.spec ?? {};
  return [match, host?.status?.identity, { serial: replacement?.serial }, ...retired]
    .map(({ serial, uuid, mac, secretHash } = {}) => ({ serial, uuid, mac, secretHash }))
    .flatMap((proofs) => [...Object.values(proofs), ...Object.values(canonicalMatch(proofs))])
    .concat(host?.status?.macs)
    .filter((value) => value !== undefined);
}

export function proofsOfHardware({ serial, uuid, macs }: Hardware): string[] {
  return [serial, uuid, ...macs].filter((value) => value !== undefined);
}

export function withholding(proofs: readonly string[]): (text: string) => string {
  // The longest first, or the rest of a serial that starts with another would stay.
  const ordered = [...new Set(proofs)].filter(Boolean).toSorted((a, b) => b.length - a.length);
  if (ordered.length === 0) return (text) => text;
  const any = new RegExp(ordered.map((proof) => proof.replace(/[^\w ]/g, "\\$&")).join("|"), "g");
  return (text) => text.replace(any, WITHHELD);
}
