/** A row of `rollcall hosts`, as the page gets it. */
import { CONDITIONS, findCondition } from "../../api/conditions.ts";
import { canonicalMatch } from "../../api/host.ts";
import { isReady, type Node } from "../../api/objects.ts";
import type { Reason } from "../../api/reasons.ts";
import type { HostTrouble } from "../../api/troubles.ts";
import type { HostRow } from "../../diagnosis/rows.ts";
import { pinOf, stateOf } from "../../host/state.ts";
import type { Row, Trouble } from "./model.ts";
import { proofsOfHost, withholding } from "./withhold.ts";

export interface Surroundings {
  readonly node: Node | undefined;
  readonly troubles: Readonly<Record<HostTrouble, ReadonlySet<string>>>;
  readonly seesProofs: boolean;
}

export function rowView(row: HostRow, surroundings: Surroundings): Row {
  const { seesProofs } = surroundings;
  const { name, state, reason, message, host, request } = row;
  const matches = seesProofs ? [host?.status?.identity, host?.spec?.match].map(canonicalMatch) : [];
  const joined = findCondition(host, CONDITIONS.joined);
  return {
    name,
    state,
    reason,
    message: seesProofs || message === undefined ? message : withholding(proofsOfHost(host))(message),
    trouble: troubleOf(row, surroundings),
    role: host?.spec?.role,
    nodeName: host?.status?.nodeName,
    addresses: host?.status?.addresses ?? given([request?.status?.address]),
    serials: given(matches.map(({ serial }) => serial)),
    macs: given([...((seesProofs && host?.status?.macs) || []), ...matches.map(({ mac }) => mac)]),
    labels: host?.metadata.labels ?? {},
    pool: host?.status?.pool,
    hasBmc: host?.spec?.bmc && true,
    askingKey: request?.status?.keyFingerprint,
    listedAt: host?.metadata.creationTimestamp,
    admittedAt: host && pinOf(stateOf({ host }))?.admittedAt,
    joinedAt: state === "Joined" ? joined?.lastTransitionTime : undefined,
  };
}

function given(values: readonly (string | undefined)[]): string[] {
  return [...new Set(values.filter((value) => value !== undefined))];
}

/** The most urgent first. */
export const TROUBLES: readonly Trouble[] = [
  "Contested",
  "CutOffTrying",
  "NodeDown",
  "Refused",
  "HeldUp",
  "CertificateEnding",
  "Quiet",
];

function troubleOf({ name, state, reason, request }: HostRow, { node, troubles }: Surroundings): Trouble | undefined {
  const isOwnReason = reason !== undefined && reason !== findCondition(request, CONDITIONS.admitted)?.reason;
  return TROUBLES.find((trouble) => {
    if (trouble === "NodeDown") return state === "Joined" && node !== undefined && !isReady(node);
    if (trouble === "HeldUp") return state !== "Blocked" && isOwnReason && !isPatience(reason);
    return troubles[trouble].has(name);
  });
}

/** The reasons that every host goes through on its way in. */
function isPatience(reason: string): boolean {
  return reason === ("NeverHeardFrom" satisfies Reason) || reason.startsWith("Awaiting");
}
