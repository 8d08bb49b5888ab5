/** What applying one entry of an inventory does to the cluster. */
import { isDeepStrictEqual } from "node:util";
import type { Host, Pin } from "../api/host.ts";
import type { Machine } from "../api/objects.ts";
import { pinToRestore } from "../host/backup.ts";
import { knownPin, pinOf, stateOf } from "../host/state.ts";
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

/** The copy on the Host's Machine outlives the Host and so may be newer than a backup. */
export function hostChange(listed: Host, live: Host | undefined, machine: Machine | undefined): HostChange {
  const { status: _pin, ...created } = listed;
  const host = live === undefined ? created : updated(live, listed);
  const restored = pinToRestore(listed, { host, machine });
  const pin = restored && defined(restored);
  const differs = (given: unknown, kept: unknown) => given !== undefined && !isDeepStrictEqual(given, kept);
  const superseded = [
    ...DECISIONS.filter((field) => differs(listed.spec?.[field], host.spec?.[field])),
    ...(differs(listed.spec?.match?.secretHash, host.spec?.match?.secretHash) ? ["secretHash"] : []),
    ...(differs(
      pinOf(stateOf({ host: listed }))?.keyFingerprint,
      (pin ?? knownPin(stateOf({ host, machine })))?.keyFingerprint,
    )
      ? ["pin"]
      : []),
  ];
  const verb = live === undefined ? "create" : isDeepStrictEqual(host, live) ? "keep" : "update";
  return { verb, host, pin, superseded };
}

function updated(live: Host, listed: Host): Host {
  const host = withFieldsOf(live, listed);
  const secretHash = listed.spec?.match?.secretHash;
  if (secretHash === undefined || host.spec?.match?.secretHash !== undefined) return host;
  return { ...host, spec: { ...host.spec, match: { ...host.spec?.match, secretHash } } };
}
