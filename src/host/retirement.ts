/** What no longer counts as a host: keys, spent secrets, boards and node names. */
import { createHash } from "node:crypto";
import { canonicalMatch, type RetiredEntry } from "../api/host.ts";
import { LABELS } from "../api/names.ts";
import { timestamp } from "../api/objects.ts";
import type { Retirement } from "../api/retirement.ts";
import { firstLabel } from "../net/dns-name.ts";

/** A way to look retirements up. `host` finds all of a Host's, and `hardware` only its boards. */
export type Term = `${"key" | "secret" | "serial" | "node" | "host" | "hardware"}:${string}`;

export const ANY_NODE: Term = "node:*";

/** The Retirements, together with whatever has been retired and is not yet copied to one. */
export interface Retirements {
  find(term: Term): readonly Retirement[];
  /** Whether the cluster has the Retirement of this name. */
  isRecorded(name: string): boolean;
}

export function termsOf({ spec: { host, keyFingerprint, secretHash, publicSerial, nodeName } }: Retirement): Term[] {
  if (keyFingerprint !== undefined) return [`host:${host}`, `key:${keyFingerprint}`];
  if (secretHash !== undefined) return [`host:${host}`, `secret:${secretHash}`];
  if (publicSerial !== undefined) return [`host:${host}`, `serial:${publicSerial}`];
  return [
    `host:${host}`,
    ...(nodeName === undefined ? [`hardware:${host}` as const] : ([`node:${nodeName}`, ANY_NODE] as const)),
  ];
}

/** One record for each thing in the entry. Its name follows from the Host and the thing, so a repeat is harmless. */
export function retirementsOf(host: string, entry: RetiredEntry): Retirement[] {
  const { keyFingerprint, secretHash, publicSerial, nodeName, nodeUID, cause = "Unrecorded", by, at } = entry;
  const hardware = canonicalMatch({ serial: entry.serial, uuid: entry.uuid, mac: entry.mac });
  const things = [
    keyFingerprint !== undefined && { keyFingerprint },
    secretHash !== undefined && { secretHash },
    Object.keys(hardware).length > 0 && { hardware },
    entry.tpm !== undefined && { hardware: { tpm: entry.tpm } },
    publicSerial !== undefined && { publicSerial },
    nodeName !== undefined && { nodeName, nodeUID },
  ];
  return things
    .filter((thing) => thing !== false)
    .map((thing) => {
      const name = createHash("sha256")
        .update(JSON.stringify({ host, ...thing }))
        .digest("hex")
        .slice(0, 32);
      return { metadata: { name, labels: recordLabels(host) }, spec: { host, cause, by, at, ...thing } };
    });
}

/** A label's value has room for the first label of a name, and not always for the whole. */
export function recordLabels(host: string): Record<string, string> {
  return { [LABELS.host]: firstLabel(host).slice(0, 63).replace(/-+$/, "") };
}

/** What 0.1.0 retired has no date, so it gets that of its record. */
export function dated({ metadata, spec }: Retirement, now: Date): Retirement {
  return { metadata, spec: { ...spec, at: spec.at ?? timestamp(now) } };
}

export function isRetired(term: Term, retirements: Retirements | undefined): boolean {
  return (retirements?.find(term).length ?? 0) > 0;
}

/** The last removal or rename of a host of this name. */
export function departureOf(host: string, retirements: Retirements): Retirement["spec"] | undefined {
  const all = retirements.find(`host:${host}`).map(({ spec }) => spec);
  return all
    .filter(({ cause }) => cause === "Removed" || cause === "Renamed")
    .toSorted((a, b) => (a.at ?? "").localeCompare(b.at ?? ""))
    .at(-1);
}
