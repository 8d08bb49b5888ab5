/** The fleet as `hosts`, `wait` and `doctor` show it: each Host, and each refused host that has none. */
import { CONDITIONS, findCondition } from "../api/conditions.ts";
import { type Host, PHASES } from "../api/host.ts";
import type { JoinRequest } from "../api/join-request.ts";
import { contestOf } from "../host/contest.ts";
import { hostForName } from "../host/names.ts";
import { blockOf, phaseOf, pinOf, stateOf } from "../host/state.ts";
import { pinTerms } from "../host/upkeep.ts";

export const STATES = [...PHASES, "Unlisted"] as const;

export interface HostRow {
  readonly name: string;
  readonly state: (typeof STATES)[number];
  readonly host?: Host;
  /** The newest refused request for this name. */
  readonly request?: JoinRequest | undefined;
  readonly reason?: string | undefined;
  readonly message?: string | undefined;
}

export function rowsOf(hosts: readonly Host[], requests: readonly JoinRequest[]): HostRow[] {
  const byName = new Map(hosts.map((host) => [host.metadata.name, host]));
  const byKey = new Map(hosts.map((host) => [pinTerms(host).keyFingerprint, host]));
  const refused = requests
    .filter((request) => request.status?.nodeName && findCondition(request, CONDITIONS.admitted)?.status === "False")
    .toSorted((a, b) => (a.metadata.creationTimestamp ?? "").localeCompare(b.metadata.creationTimestamp ?? ""));
  const newest = new Map<string, JoinRequest>();
  for (const request of refused) {
    const { nodeName = "", keyFingerprint } = request.status ?? {};
    const host = byKey.get(keyFingerprint ?? "") ?? hostForName(nodeName, { host: (name) => byName.get(name) });
    newest.set(host?.metadata.name ?? nodeName, request);
  }
  const unlisted = [...newest].filter(([name]) => !byName.has(name));
  const rows = [
    ...hosts.map((host) => rowOf(host, newest.get(host.metadata.name))),
    ...unlisted.map(([name, request]): HostRow => ({ name, state: "Unlisted", request, ...cause(request) })),
  ];
  const { compare } = new Intl.Collator("en", { numeric: true });
  return rows.toSorted((a, b) => compare(a.name, b.name));
}

function rowOf(host: Host, request: JoinRequest | undefined): HostRow {
  const { name } = host.metadata;
  const own = host.status?.conditions?.find(({ status }) => status === "False");
  // A decision shows at once, before the controller has brought the status up to date.
  const state = stateOf({ host });
  const { reason, message } =
    contestOf(state) ?? blockOf({ host }) ?? (pinOf(state) && own) ?? cause(request) ?? own ?? {};
  return { name, state: phaseOf(state), host, request, reason, message };
}

function cause(request: JoinRequest | undefined): Pick<HostRow, "reason" | "message"> | undefined {
  const condition = findCondition(request, CONDITIONS.admitted);
  return condition && { reason: condition.reason, message: condition.message };
}
