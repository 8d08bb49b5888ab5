import { Counter, Gauge, Histogram, Registry } from "prom-client";
import { CONDITIONS, findCondition } from "../../api/conditions.ts";
import { type Host, PHASES } from "../../api/host.ts";
import type { JoinRequest } from "../../api/join-request.ts";
import { REASONS } from "../../api/reasons.ts";
import { recordedPin } from "../../host/pin.ts";
import { type FleetView, registerFleetGauges } from "./fleet-gauges.ts";

/** What the gauges read at each scrape. */
export interface Sources {
  hosts(): Iterable<Host>;
  requests(): Iterable<JoinRequest>;
  fleet(): FleetView | undefined;
  queueDepths(): Iterable<readonly [string, number]>;
  isLeader(): boolean;
  isPolicyEnforced(): boolean;
}

export class Metrics {
  readonly registry = new Registry();
  readonly refusals = this.#counter("refusals_total", "Refusals, by reason.", ["reason"]);
  readonly evictions = this.#counter("join_requests_evicted_total", "Refused requests deleted to make room.", []);
  readonly apiErrors = this.#counter("api_errors_total", "Failed API calls, by status; 0 is no answer.", ["code"]);
  readonly notCutOff = new Gauge({
    name: "rollcall_not_cut_off",
    help: "Node names that the policy rollcall-revoked should list and does not.",
    registers: [this.registry],
  });
  readonly joinDuration = new Histogram({
    name: "rollcall_join_duration_seconds",
    help: "From a host's admission to its phase Joined.",
    buckets: [2, 5, 10, 30, 60, 120, 300, 900, 3600],
    registers: [this.registry],
  });

  constructor(sources: Sources) {
    // A series that starts at its first increment hides that increment from rate().
    for (const reason of Object.keys(REASONS)) this.refusals.inc({ reason }, 0);
    for (const code of [0, 401, 403, 429, 500, 503, 504]) this.apiErrors.inc({ code }, 0);
    this.#gauges("hosts", "Hosts, by phase.", "phase", () =>
      tally(PHASES, sources.hosts(), (host) => host.status?.phase ?? "Listed"),
    );
    this.#gauges("join_requests", "Stored JoinRequests, by answer.", "state", () =>
      tally(["pending", "admitted", "refused"], sources.requests(), stateOf),
    );
    registerFleetGauges(this.registry, () => sources.fleet());
    this.#gauges("queue_depth", "Keys that wait in each work queue.", "queue", () => sources.queueDepths());
    this.#gauge("oldest_joining_seconds", "How long the longest-waiting admitted host has not been Joined.", () =>
      oldestJoiningSeconds(sources.hosts()),
    );
    this.#gauge("leader", "1 on the replica that leads.", () => Number(sources.isLeader()));
    this.#gauge("policy_enforced", "1 while the admission policies deny their probes.", () =>
      Number(sources.isPolicyEnforced()),
    );
  }

  #counter(name: string, help: string, labelNames: string[]): Counter {
    return new Counter({ name: `rollcall_${name}`, help, labelNames, registers: [this.registry] });
  }

  #gauge(name: string, help: string, read: () => number): void {
    const collect = (): void => gauge.set(read());
    const gauge: Gauge = new Gauge({ name: `rollcall_${name}`, help, registers: [this.registry], collect });
  }

  #gauges(name: string, help: string, label: string, read: () => Iterable<readonly [string, number]>): void {
    const collect = (): void => {
      for (const [value, count] of read()) gauge.set({ [label]: value }, count);
    };
    const options = { name: `rollcall_${name}`, help, labelNames: [label], registers: [this.registry], collect };
    const gauge: Gauge = new Gauge(options);
  }
}

function tally<T>(classes: readonly string[], items: Iterable<T>, classOf: (item: T) => string): Map<string, number> {
  const counts = new Map(classes.map((name) => [name, 0]));
  for (const item of items) counts.set(classOf(item), (counts.get(classOf(item)) ?? 0) + 1);
  return counts;
}

function stateOf(request: JoinRequest): string {
  const answer = findCondition(request, CONDITIONS.admitted)?.status;
  if (answer === undefined || answer === "Unknown") return "pending";
  return answer === "True" ? "admitted" : "refused";
}

function oldestJoiningSeconds(hosts: Iterable<Host>): number {
  let oldest = Date.now();
  for (const host of hosts) {
    const phase = host.status?.phase;
    const admittedAt = recordedPin(host)?.admittedAt ?? "";
    const notJoinedSince = findCondition(host, CONDITIONS.joined)?.lastTransitionTime ?? admittedAt;
    if (phase === "Admitted") oldest = Math.min(oldest, Math.max(Date.parse(admittedAt), Date.parse(notJoinedSince)));
  }
  return Math.floor((Date.now() - oldest) / 1000);
}
