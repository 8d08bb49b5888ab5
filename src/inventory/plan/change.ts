/** What applying one entry of an inventory does to its Host. */
import { isDeepStrictEqual } from "node:util";
import type { Host, Pin } from "../../api/host.ts";
import { pinToRestore } from "../../host/backup.ts";
import { type HostRecords, knownPin, pinOf, stateOf } from "../../host/state.ts";
import { type Difference, differences, withFieldsOf } from "../fields.ts";
import { DECISIONS, defined } from "../state.ts";

export interface HostChange {
  readonly verb: "create" | "update" | "keep";
  /** The Host as it will be, apart from the pin below. */
  readonly host: Host;
  /** Empty for a Host that is created. */
  readonly differences: readonly Difference[];
  /** A backup's pin, to be written to the status. */
  readonly pin?: Pin | undefined;
  /** The parts of a backup that give way to what the cluster knows. */
  readonly superseded: readonly string[];
}

export function hostChange(listed: Host, records: HostRecords): HostChange {
  const { host: live } = records;
  const { status: _pin, ...created } = listed;
  const host = live === undefined ? created : updated(live, listed);
  const restorable = pinToRestore(listed, { ...records, host });
  const pin = restorable && defined(restorable);
  const keys = [pinOf(stateOf({ host: listed })), pin ?? knownPin(stateOf({ ...records, host }))];
  const differs = (given: unknown, kept: unknown) => given !== undefined && !isDeepStrictEqual(given, kept);
  const superseded = [
    // What a backup has retired is not lost: it becomes Retirements.
    ...DECISIONS.filter((field) => field !== "retired" && differs(listed.spec?.[field], host.spec?.[field])),
    ...(differs(listed.spec?.match?.secretHash, host.spec?.match?.secretHash) ? ["secretHash"] : []),
    ...(differs(keys[0]?.keyFingerprint, keys[1]?.keyFingerprint) ? ["pin"] : []),
  ];
  const verb = live === undefined ? "create" : isDeepStrictEqual(host, live) ? "keep" : "update";
  return { verb, host, differences: live && verb === "update" ? differences(live, host) : [], pin, superseded };
}

export function changesAnything({ verb, pin }: HostChange): boolean {
  return verb !== "keep" || pin !== undefined;
}

function updated(live: Host, listed: Host): Host {
  const host = withFieldsOf(live, listed);
  const secretHash = listed.spec?.match?.secretHash;
  if (secretHash === undefined || host.spec?.match?.secretHash !== undefined) return host;
  return { ...host, spec: { ...host.spec, match: { ...host.spec?.match, secretHash } } };
}
