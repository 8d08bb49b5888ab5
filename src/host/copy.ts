/** The copy of a Host that its Machine carries, so that the Host can be deleted and applied again without loss. */
import * as v from "valibot";
import { CutOff, type Host, HostSpec, Pin } from "../api/host.ts";
import { ANNOTATIONS } from "../api/names.ts";
import type { Machine } from "../api/objects.ts";
import { isListed, LISTED_FIELDS } from "./listing.ts";

/** What a Host gives its Node, and the labels by which pools choose it. */
const Listing = v.object({
  ...v.pick(HostSpec, ["addresses", "role", "nodeLabels", "taints"]).entries,
  labels: v.optional(v.record(v.string(), v.string())),
});
export type Listing = v.InferOutput<typeof Listing>;

/** A host can read its own Machine, so this holds no serial, and no hash of a secret that still admits. */
const MachineCopy = v.object({
  hostUID: v.string(),
  pin: v.optional(Pin),
  blocked: v.optional(v.boolean()),
  cutOff: v.optional(CutOff),
  /** The IDs of the latest cut-offs that were undone. */
  undone: v.optional(v.array(v.string())),
  listed: v.optional(v.boolean()),
  /** Release 0.1.0 wrote no listing, and kept the two lists below here. */
  listing: v.optional(Listing),
  retiredKeys: v.optional(v.array(Pin.entries.keyFingerprint)),
  retiredSecrets: v.optional(v.array(v.string())),
});
export type MachineCopy = v.InferOutput<typeof MachineCopy>;

const StoredCopy = v.pipe(v.string(), v.parseJson(), MachineCopy);

export function copyText(machine: Machine | undefined): string | undefined {
  return machine?.metadata.annotations?.[ANNOTATIONS.pin];
}

export function readCopy(machine: Machine | undefined): MachineCopy | undefined {
  const text = copyText(machine);
  const result = text === undefined ? undefined : v.safeParse(StoredCopy, text);
  if (!result?.success) return undefined;
  // `rollcall remove` blocks a host only while it deletes. A Machine that a finalizer keeps must not pass that block on.
  const isRemoved = machine?.metadata.deletionTimestamp !== undefined && result.output.pin === undefined;
  return isRemoved ? { ...result.output, blocked: undefined, cutOff: undefined } : result.output;
}

/** Whether the copy was made from an earlier Host of this name. It is asked at every decision, so it parses nothing. */
export function isCopyOfAnother({ metadata }: Host, machine: Machine | undefined): boolean {
  return copyText(machine)?.includes(`"hostUID":"${metadata.uid}"`) === false;
}

export function hadListedHost(machine: Machine): boolean {
  return copyText(machine)?.includes('"listed":true') ?? false;
}

/**
 * The copy's cut-off, if the Host knows neither it nor a later one. A Host that was unblocked still names the cut-off
 * that this ended, so only an older copy of the Host can lack it.
 */
export function lostCutOff({ spec }: Host, machine: Machine | undefined): CutOff | undefined {
  const { cutOff, undone = [] } = (copyText(machine)?.includes('"cutOff"') && readCopy(machine)) || {};
  const named = spec?.cutOff?.id;
  const isLater = spec?.blocked === true && named !== undefined && !undone.includes(named);
  return named === cutOff?.id || isLater ? undefined : cutOff;
}

const MAX_UNDONE = 16;

/** The annotations that make a Machine this Host's. `machine` is the one that has the earlier copy, if any. */
export function copyAnnotations(host: Host, pin: Pin | undefined, machine?: Machine): Record<string, string> {
  const { name, uid = "", labels } = host.metadata;
  const { blocked, addresses, role, nodeLabels, taints } = host.spec ?? {};
  const earlier = /"cutOff"|"undone"/.test(copyText(machine) ?? "") ? readCopy(machine) : undefined;
  const given = blocked ? host.spec?.cutOff : undefined;
  const cutOff = earlier?.undone?.includes(given?.id ?? "") ? undefined : given;
  const isJustUndone = earlier?.cutOff !== undefined && earlier.cutOff.id !== cutOff?.id;
  const undone = isJustUndone
    ? [...(earlier.undone ?? []), earlier.cutOff?.id ?? ""].slice(-MAX_UNDONE)
    : earlier?.undone;
  const listing = { addresses, role, nodeLabels, taints, labels };
  const copy: MachineCopy = { hostUID: uid, pin, blocked, cutOff, undone, listed: isListed(host), listing };
  return { [ANNOTATIONS.host]: name, [ANNOTATIONS.pin]: JSON.stringify(copy) };
}

/** The Host to create for a name that has none. If it had one before, its Node keeps what that one gave it. */
export function newHost(name: string, machine: Machine | undefined): Host {
  const { blocked, cutOff, listed, listing: { labels, ...spec } = {} } = readCopy(machine) ?? {};
  const annotations = { [listed ? LISTED_FIELDS : ANNOTATIONS.unlisted]: "" };
  return { metadata: { name, labels, annotations }, spec: { ...spec, blocked, cutOff } };
}
