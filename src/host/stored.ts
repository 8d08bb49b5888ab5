/**
 * What is retired somewhere other than in a Retirement: in a Host's `spec.retired`, where a command leaves it for the
 * controller to copy, and in the places that release 0.1.0 used. Decisions count all of these as retired.
 */
import * as v from "valibot";
import { Fingerprint } from "../api/fields.ts";
import type { Host, Pin } from "../api/host.ts";
import type { ConfigMap, Machine, Node } from "../api/objects.ts";
import type { Retirement } from "../api/retirement.ts";
import { copyText, readCopy } from "./copy.ts";
import { retirementsOf } from "./retirement.ts";

export function storedOnHost(host: Host | undefined): Retirement[] {
  return host?.spec?.retired?.flatMap((entry) => retirementsOf(host.metadata.name, entry)) ?? [];
}

export function storedOnMachine(machine: Machine | undefined): Retirement[] {
  if (machine === undefined || !copyText(machine)?.includes('"retired')) return [];
  const { retiredKeys = [], retiredSecrets = [] } = readCopy(machine) ?? {};
  return [
    ...retiredKeys.map((keyFingerprint) => ({ keyFingerprint })),
    ...retiredSecrets.map((secretHash) => ({ secretHash })),
  ].flatMap((entry) => retirementsOf(machine.metadata.name, entry));
}

/** The ConfigMap `removed-hosts` has an entry for each removed node name, with one of its keys on each line. */
export function storedAsRemoved(configMap: ConfigMap | undefined): Retirement[] {
  return Object.entries(configMap?.data ?? {}).flatMap(([nodeName, lines]) => {
    const keys = lines.split("\n").filter((line) => v.is(Fingerprint, line));
    return [{ nodeName }, ...keys.map((keyFingerprint) => ({ keyFingerprint }))].flatMap((thing) =>
      retirementsOf(nodeName, { ...thing, cause: "Removed" }),
    );
  });
}

/**
 * Release 0.1.0 could record a replacement without retiring the key. Such a replacement names the Node that is still
 * there, and the pin was made before it. One that comes back from a backup names a Node that is long gone.
 */
export function isSuperseded(pin: Pin, host: Host | undefined, node: Node | undefined): boolean {
  const replacement = host?.spec?.replacement;
  if (replacement?.nodeUID === undefined) return false;
  return replacement.nodeUID === node?.metadata.uid && replacement.id !== pin.replacementID;
}

/** The Node that `stateOf` needs to be given, which is only ever that of a replacement. */
export function replacedNodeName(host: Host | undefined): string | undefined {
  return host?.spec?.replacement?.nodeName;
}
