/** Reading a Host's pin, and the copy of it on the Machine that outlives the Host. */
import * as v from "valibot";
import { type Host, type HostStatus, Pin } from "../api/host.ts";
import { ANNOTATIONS } from "../api/names.ts";
import type { Machine } from "../api/objects.ts";

/** The pin in a Host's status, whether or not it still holds. */
export function recordedPin(host: Host | undefined): Pin | undefined {
  const { keyFingerprint, hardwareDigests, admittedBy, admittedAt, nodeName, replacementID } = host?.status ?? {};
  if (keyFingerprint === undefined || admittedBy === undefined || admittedAt === undefined) return undefined;
  return { keyFingerprint, hardwareDigests, admittedBy, admittedAt, nodeName, replacementID };
}

/** The pin that holds. Recording a replacement voids the one before it, with no further write. */
export function pinOf(host: Host | undefined): Pin | undefined {
  const pin = recordedPin(host);
  const replacement = host?.spec?.replacement;
  return replacement === undefined || replacement.id === pin?.replacementID ? pin : undefined;
}

/** A status with this pin in place of the one that it had. */
export function withPin(status: HostStatus | undefined, pin: Pin | undefined): HostStatus {
  const rest = Object.entries(status ?? {}).filter(([field]) => !(field in Pin.entries));
  return { ...Object.fromEntries(rest), ...pin };
}

/** A host can read its own Machine, so this holds no serial, and no hash of a secret that still admits. */
const Mirror = v.object({
  hostUID: v.string(),
  pin: v.optional(Pin),
  blocked: v.optional(v.boolean()),
  retiredKeys: v.optional(v.array(Pin.entries.keyFingerprint)),
  retiredSecrets: v.optional(v.array(v.string())),
});
export type Mirror = v.InferOutput<typeof Mirror>;

const StoredMirror = v.pipe(v.string(), v.parseJson(), Mirror);

export function readMirror(machine: Machine | undefined): Mirror | undefined {
  const result = v.safeParse(StoredMirror, machine?.metadata.annotations?.[ANNOTATIONS.pin]);
  return result.success ? result.output : undefined;
}

export function retiredKeysOf(host: Host | undefined): string[] {
  return host?.spec?.retired?.flatMap(({ keyFingerprint }) => keyFingerprint ?? []) ?? [];
}

export function retiredSecretsOf(host: Host): string[] {
  return host.spec?.retired?.flatMap(({ secretHash }) => secretHash ?? []) ?? [];
}

/** An entry of the ConfigMap of removed hosts has one key a line: a name may be listed anew, and removed again. */
export function removedKeys(entry = ""): string[] {
  return entry.split("\n").filter((line) => line !== "");
}

/** The annotations that make a Machine this Host's. */
export function mirrorAnnotations(host: Host): Record<string, string> {
  const unlessEmpty = (list: string[]) => (list.length > 0 ? list : undefined);
  const mirror: Mirror = {
    hostUID: host.metadata.uid ?? "",
    pin: pinOf(host),
    blocked: host.spec?.blocked,
    retiredKeys: unlessEmpty(retiredKeysOf(host)),
    retiredSecrets: unlessEmpty(retiredSecretsOf(host)),
  };
  return { [ANNOTATIONS.host]: host.metadata.name, [ANNOTATIONS.pin]: JSON.stringify(mirror) };
}
