/** What applying one entry of an inventory does to the cluster. */
import { isDeepStrictEqual } from "node:util";
import type { Host, Pin } from "../api/host.ts";
import { type Mirror, pinOf, recordedPin, retiredKeysOf } from "../host/pin.ts";
import { withFieldsOf } from "./fields.ts";
import { DECISIONS, defined } from "./state.ts";

export interface HostChange {
  readonly verb: "create" | "update" | "keep";
  /** The Host as it will be, apart from the pin below. */
  readonly host: Host;
  /** A backup's pin, to be written to the status. */
  readonly pin?: Pin | undefined;
  /** The parts of a backup that give way to what the cluster knows. */
  readonly superseded: readonly string[];
}

/** `mirror` is the copy on the Host's Machine, which outlives the Host and so may be newer than a backup. */
export function hostChange(listed: Host, live: Host | undefined, mirror: Mirror | undefined): HostChange {
  const host = live === undefined ? created(listed, mirror) : updated(live, listed);
  const backedUp = recordedPin(listed);
  const pin = backedUp && mayRestore(backedUp, host, mirror) ? defined(backedUp) : undefined;
  const differs = (given: unknown, kept: unknown) => given !== undefined && !isDeepStrictEqual(given, kept);
  const superseded = [
    ...DECISIONS.filter((field) => differs(listed.spec?.[field], host.spec?.[field])),
    ...(differs(listed.spec?.match?.secretHash, host.spec?.match?.secretHash) ? ["secretHash"] : []),
    ...(differs(pinOf(listed)?.keyFingerprint, (pin ?? pinOf(host) ?? mirror?.pin)?.keyFingerprint) ? ["pin"] : []),
  ];
  const verb = live === undefined ? "create" : isDeepStrictEqual(host, live) ? "keep" : "update";
  return { verb, host, pin, superseded };
}

function created(listed: Host, mirror: Mirror | undefined): Host {
  const { status: _pin, ...host } = listed;
  if (mirror === undefined || mirror.pin?.keyFingerprint === pinOf(listed)?.keyFingerprint) return host;
  // An old approval or replacement would void the newer pin. A block and retired keys only ever keep hosts out.
  return defined({ ...host, spec: { ...host.spec, approval: undefined, replacement: undefined } });
}

function updated(live: Host, listed: Host): Host {
  const host = withFieldsOf(live, listed);
  const secretHash = listed.spec?.match?.secretHash;
  if (secretHash === undefined || host.spec?.match?.secretHash !== undefined) return host;
  return { ...host, spec: { ...host.spec, match: { ...host.spec?.match, secretHash } } };
}

function mayRestore({ keyFingerprint, replacementID }: Pin, host: Host, mirror: Mirror | undefined): boolean {
  // The controller restores a mirrored pin by itself.
  if (recordedPin(host) !== undefined || mirror?.pin !== undefined) return false;
  if ([...retiredKeysOf(host), ...(mirror?.retiredKeys ?? [])].includes(keyFingerprint)) return false;
  return host.spec?.replacement === undefined || host.spec.replacement.id === replacementID;
}
