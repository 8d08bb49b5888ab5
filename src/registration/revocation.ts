/** What the policy `rollcall-revoked` should list, given the fleet and what it lists now. */
import { isDeepStrictEqual } from "node:util";
import { isReady, timestamp } from "../api/objects.ts";
import { type CertificateList, flatten, MAX_LIST_LENGTH, type RevocationLists } from "../api/revocation.ts";
import { type Fleet, provedMasters } from "../fleet/fleet.ts";
import {
  heldCertificates,
  type KnownCertificate,
  mayHaveBeenRenewed,
  storedCertificates,
} from "../host/certificates.ts";
import { CUT_OFF_LASTS_MS, isUnguarded, standingOf } from "../host/cut-off.ts";
import { checkMetal3 } from "../host/metal3.ts";
import { ownerOf } from "../host/names.ts";
import { knownPin, stateOf } from "../host/state.ts";
import { firstLabel, parseDnsName } from "../net/dns-name.ts";

export interface RevocationPlan {
  readonly lists: RevocationLists;
  /** For each Host whose Machine lists other certificates than it should, the right ones. */
  readonly certificates: ReadonlyMap<string, readonly KnownCertificate[]>;
  /** Each name that should be listed and is not, with the cause. */
  readonly leftOut: ReadonlyMap<string, string>;
}

const MINUTE_MS = 60_000;
/** Sooner than pods are evicted from a node that cannot report. */
const STRICT_FOR_MS = 5 * MINUTE_MS;
/** The API server keeps an issued CSR for this long. */
const CSR_KEPT_MS = 60 * MINUTE_MS;
const FULL = "the policy has no room for it";

export function planRevocations(fleet: Fleet, live: RevocationLists, now: Date): RevocationPlan {
  const certificates = new Map<string, readonly KnownCertificate[]>();
  const leftOut = new Map<string, string>();
  const toRevoke = new Set<string>();
  const passedOn = new Map<string, CertificateList>();
  // In whole minutes, so that the policy is written once a minute and not at every look.
  const strictUntil = timestamp(new Date(now.getTime() - (now.getTime() % MINUTE_MS) + STRICT_FOR_MS));

  for (const nodeName of fleet.namesEverCutOff().filter((name) => parseDnsName(name) === name)) {
    if (checkMetal3(nodeName, fleet) !== undefined && !live.revoked.includes(nodeName)) continue;
    const { records, held, standing, isLost } = judge(nodeName, fleet, live.certificates[nodeName], now);
    if (isLost) leftOut.set(nodeName, "its new host may have renewed a certificate while no controller ran");
    else if (standing === undefined && isUnguarded(nodeName, records, now)) {
      leftOut.set(nodeName, "the certificates of its new host are not known");
    }
    if (standing?.is === "revoked") toRevoke.add(nodeName);
    else if (held !== undefined && records.machine !== undefined) {
      const kept = standing?.certificates ?? [];
      if (!isDeepStrictEqual(kept, storedCertificates(records.machine))) certificates.set(records.name, kept);
    }
    if (standing?.is === "passed on") {
      const endsAt = timestamp(new Date(Date.parse(standing.since) + CUT_OFF_LASTS_MS));
      passedOn.set(nodeName, { strictUntil, endsAt, ids: standing.certificates.map(({ id }) => id) });
    }
  }

  const spared = lastReadyMaster([...toRevoke], fleet);
  if (spared !== undefined && !live.revoked.includes(spared)) {
    toRevoke.delete(spared);
    leftOut.set(spared, "it is the last Ready control-plane node");
  }
  const revoked = fitting([...toRevoke], live.revoked, (name) => JSON.stringify(name));
  const only = (names: readonly string[]) =>
    Object.fromEntries(names.flatMap((name) => [passedOn.get(name) ?? []].flat().map((list) => [name, list] as const)));
  const listed = fitting([...passedOn.keys()], Object.keys(live.certificates), (name) =>
    JSON.stringify(flatten(only([name]))),
  );
  for (const name of [...revoked.left, ...listed.left]) leftOut.set(name, FULL);
  const lists = {
    revoked: revoked.fit,
    certificates: only(listed.fit),
    allowed: allowedNames(fleet, live, leftOut),
  };
  return { lists, certificates, leftOut };
}

/** `held` is unset if the name's owner is pinned to another node name. */
function judge(nodeName: string, fleet: Fleet, live: CertificateList | undefined, now: Date) {
  const records = { ...fleet.records(ownerOf(nodeName, fleet)), node: fleet.node(nodeName) };
  const isOwners = (knownPin(stateOf(records))?.nodeName ?? nodeName) === nodeName;
  const held = isOwners
    ? heldCertificates(records, fleet.account(records.name), fleet.csrsIssuedFor(nodeName), now)
    : undefined;
  // One that has run out since it was stored may have been renewed too.
  const isLost =
    held !== undefined && mayHaveMissedRenewal(live, [...held, ...storedCertificates(records.machine)], now);
  return { records, held, isLost, standing: standingOf(nodeName, records, (!isLost && held) || [], now) };
}

/** A certificate that was issued while we were away, and whose CSR is gone, would be refused for a month. */
function mayHaveMissedRenewal(
  live: CertificateList | undefined,
  held: readonly KnownCertificate[],
  now: Date,
): boolean {
  const awayMs = now.getTime() - (Date.parse(live?.strictUntil ?? "") - STRICT_FOR_MS);
  return awayMs > CSR_KEPT_MS && held.some((certificate) => mayHaveBeenRenewed(certificate, now));
}

function lastReadyMaster(names: readonly string[], fleet: Fleet): string | undefined {
  const ready = provedMasters(fleet)
    .filter(isReady)
    .map(({ metadata }) => metadata.name);
  return ready.every((name) => names.includes(name)) ? ready.toSorted()[0] : undefined;
}

/** What is listed already comes first: no entry is ever dropped to make room for another. */
function fitting(names: string[], listed: readonly string[], textOf: (name: string) => string) {
  const isListed = new Set(listed);
  const [fit, left]: [string[], string[]] = [[], []];
  let length = 0;
  for (const name of names.toSorted().toSorted((a, b) => Number(isListed.has(b)) - Number(isListed.has(a)))) {
    length += textOf(name).length + 1;
    (length <= MAX_LIST_LENGTH ? fit : left).push(name);
  }
  return { fit: fit.toSorted(), left };
}

/** The lock stays as it is while the policy is unknown. A Node that is there already is never locked out. */
function allowedNames(fleet: Fleet, live: RevocationLists, leftOut: Map<string, string>): RevocationLists["allowed"] {
  if (!fleet.policy.exists) return live.allowed;
  if (!fleet.policy.lockNodes) return undefined;
  const known = new Set(fleet.knownNames().filter((name) => parseDnsName(name) === name));
  const names = [...known].filter((name) => name === firstLabel(name) || !known.has(firstLabel(name)));
  if (JSON.stringify(names).length <= MAX_LIST_LENGTH) return names.toSorted();
  leftOut.set("lockNodes", FULL);
  return live.allowed;
}

export function isStillRevoked(nodeName: string, fleet: Fleet, now: Date): boolean {
  return judge(nodeName, fleet, undefined, now).standing?.is === "revoked";
}
