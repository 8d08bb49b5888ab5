/** Which hosts need a person. Every name that this gives comes from a Host, a Machine or a Retirement. */
import { CONDITIONS, findCondition } from "../api/conditions.ts";
import type { Host } from "../api/host.ts";
import type { JoinRequest } from "../api/join-request.ts";
import type { HostTrouble } from "../api/troubles.ts";
import type { Fleet } from "../fleet/fleet.ts";
import { contestedBy } from "../host/contest.ts";
import { ownerOf } from "../host/names.ts";
import { isFiledByNode } from "../host/proofs.ts";
import { cutOffOf, isBlocked, knownPin } from "../host/state.ts";
import { recordedRefusal } from "../registration/host-status.ts";
import { goneQuiet, nearExpiry } from "./health.ts";

export interface Watched {
  readonly fleet: Fleet;
  readonly hosts: Iterable<Host>;
  readonly requests: Iterable<JoinRequest>;
  readonly now: Date;
}

export function hostTroubles({ fleet, hosts, requests, now }: Watched): Record<HostTrouble, Set<string>> {
  const found: Record<HostTrouble, Set<string>> = {
    Refused: new Set(),
    Contested: new Set(),
    CutOffTrying: new Set(),
    CertificateEnding: new Set(),
    Quiet: new Set(),
  };
  for (const host of hosts) {
    const { name } = host.metadata;
    const state = fleet.state(name);
    // Whoever blocked the host has already dealt with whatever was wrong.
    if (isBlocked(state)) continue;
    if (recordedRefusal(host, CONDITIONS.addressesValid)) found.Refused.add(name);
    if (contestedBy(state) !== undefined) found.Contested.add(name);
    if (nearExpiry([host], now).length > 0) found.CertificateEnding.add(name);
    if (goneQuiet([host], now).length > 0) found.Quiet.add(name);
  }
  for (const request of requests) {
    const [trouble, name] = troubleShownBy(request, fleet) ?? [];
    if (trouble !== undefined && name !== undefined) found[trouble].add(name);
  }
  return found;
}

/** Anybody can ask under any name, so once a host has a key, only that key or its node's credential speaks for it. */
function troubleShownBy(request: JoinRequest, fleet: Fleet): [HostTrouble, string] | undefined {
  const { nodeName, keyFingerprint = "" } = request.status ?? {};
  const isRefused = findCondition(request, CONDITIONS.admitted)?.status === "False";
  if (!isRefused || nodeName === undefined) return undefined;
  const [retired] = fleet.retirements.find(`key:${keyFingerprint}`);
  if (retired !== undefined) return ["CutOffTrying", retired.spec.host];

  const name = fleet.hostWithKey(keyFingerprint)?.metadata.name ?? ownerOf(nodeName, fleet);
  const state = fleet.state(name);
  const pin = knownPin(state);
  const isOwn =
    pin?.keyFingerprint === keyFingerprint || isFiledByNode({ requester: request.spec?.requester ?? "", nodeName });
  if (isBlocked(state)) return isOwn && cutOffOf(state) !== undefined ? ["CutOffTrying", name] : undefined;
  return fleet.host(name) !== undefined && (isOwn || pin === undefined) ? ["Refused", name] : undefined;
}
