/** The alerting rules. Each has a section of its own name in docs/monitoring.md. */
import { type HostTrouble, MAX_NAMED, type PoolTrouble } from "../../api/troubles.ts";
import type { ControllerOptions } from "./controller.ts";

interface Alert {
  readonly alert: string;
  readonly expr: string;
  readonly for: string;
  /** Default: warning. */
  readonly severity?: "critical";
  readonly summary: string;
  readonly description: string;
}

export function alerts({ observeOnly, abilities, hostPools }: ControllerOptions, namespace: string): object[] {
  // A controller that only observes never leads, and without agents nothing joins and no policy is installed.
  if (observeOnly) return [];
  const chosen = [NO_LEADER, ...(abilities.agents ? [...JOINING, ...HOSTS] : []), ...(hostPools ? POOLS : [])];
  return chosen.map(({ summary, description, severity = "warning", ...rule }) => ({
    ...rule,
    // Aggregation drops the namespace, by which OpenShift routes alerts.
    labels: { severity, namespace },
    annotations: { summary, description: `${description} See docs/monitoring.md#${rule.alert.toLowerCase()}.` },
  }));
}

const HOST = "{{ $labels.host }}";
const POOL = "{{ $labels.pool }}";

/** A refused request is deleted after ten minutes, and its trouble lapses until the agent has filed the next. */
const BETWEEN_REQUESTS = "3m";

function hostHas(trouble: HostTrouble, within?: string): string {
  const series = `rollcall_host_trouble{trouble="${trouble}"}`;
  return `max by (host) (${within === undefined ? series : `max_over_time(${series}[${within}])`})`;
}

function poolIs(trouble: PoolTrouble): string {
  return `max by (pool) (rollcall_pool_trouble{trouble="${trouble}"})`;
}

const NO_LEADER: Alert = {
  alert: "RollcallNoLeader",
  expr: "absent(max(rollcall_leader) == 1)",
  for: "10m",
  summary: "No Rollcall controller is leading",
  description: 'No host can join and no kubelet certificate is approved. Run "rollcall doctor".',
};

const JOINING: readonly Alert[] = [
  {
    alert: "RollcallHostStuckJoining",
    expr: "max(rollcall_oldest_joining_seconds) > 30 * 60",
    for: "5m",
    summary: "A host was admitted over 30 minutes ago and has not joined",
    description: 'Find it with "rollcall hosts", then run "rollcall explain" with its name.',
  },
  {
    alert: "RollcallJoinRequestFlood",
    expr: "sum(increase(rollcall_join_requests_evicted_total[5m])) > 0",
    for: "10m",
    summary: "So many JoinRequests arrive that Rollcall is deleting refused ones early",
    description: "Listed hosts still join. Look in the API server's audit log for who uses the bootstrap credential.",
  },
  {
    alert: "RollcallPolicyNotEnforced",
    expr: "max(rollcall_policy_enforced) == 0",
    for: "10m",
    summary: "Rollcall's admission policies are not enforced",
    description: 'The controller gives no host a token until they are. Run "rollcall install" to put them back.',
  },
];

const HOSTS: readonly Alert[] = [
  {
    alert: "RollcallHostRefused",
    expr: hostHas("Refused", BETWEEN_REQUESTS),
    // Longer than one request can account for.
    for: "20m",
    summary: `The listed host ${HOST} keeps being refused`,
    description: `Run "rollcall explain ${HOST}" for the cause and its remedy.`,
  },
  {
    alert: "RollcallIdentityContested",
    expr: hostHas("Contested"),
    for: "1m",
    severity: "critical",
    summary: `Two machines have claimed to be ${HOST}`,
    description: `The one that was admitted may be an impostor. Run "rollcall explain ${HOST}" and compare their keys.`,
  },
  {
    alert: "RollcallCutOffHostTrying",
    expr: hostHas("CutOffTrying", BETWEEN_REQUESTS),
    for: "20m",
    summary: `A machine that was cut off as ${HOST} is still trying to get in`,
    description: "It is refused, but it is still running and may still have its pods' data. Power it off or wipe it.",
  },
  {
    alert: "RollcallNotCutOff",
    // Only the leader counts them, and a replica that has ceased to lead keeps its last count.
    expr: "max(rollcall_not_cut_off and rollcall_leader == 1) > 0",
    for: "5m",
    severity: "critical",
    summary: "Node names that should be cut off can still write to the cluster",
    description:
      "The policy rollcall-revoked lacks {{ $value }} of them. " +
      'To see which, run "oc get events -A --field-selector reason=NotCutOff".',
  },
  {
    alert: "RollcallCertificateEnding",
    expr: hostHas("CertificateEnding"),
    for: "15m",
    summary: `A kubelet certificate of ${HOST} is near its end, or past it`,
    description: `Kubelet should have renewed it by now. Run "rollcall explain ${HOST}".`,
  },
  {
    alert: "RollcallAgentQuiet",
    expr: hostHas("Quiet"),
    for: "30m",
    summary: `The agent of ${HOST} has not checked in for over a day`,
    description: `A change of its addresses would go unnoticed. On ${HOST}, run "rollcall-agent status".`,
  },
  {
    alert: "RollcallManyHostsTroubled",
    expr: `max by (trouble) (rollcall_troubled_hosts) > ${MAX_NAMED}`,
    for: "20m",
    summary: "{{ $value }} hosts have the trouble {{ $labels.trouble }}",
    description: `Only ${MAX_NAMED} of them get an alert of their own. Run "rollcall doctor -o wide" for all.`,
  },
];

const POOLS: readonly Alert[] = [
  {
    alert: "RollcallPoolShort",
    expr: poolIs("Short"),
    for: "15m",
    summary: `The pool ${POOL} has fewer members than it asks for`,
    description: `Run "oc get hostpool ${POOL} -o wide" to see what it lacks.`,
  },
  {
    alert: "RollcallPoolPaused",
    expr: poolIs("Paused"),
    for: "5m",
    severity: "critical",
    summary: `Most members of the pool ${POOL} are down, and its failover is paused`,
    description: `Look for a fault that they share, such as power or network. Run "oc get hostpool ${POOL} -o wide".`,
  },
  {
    alert: "RollcallPoolUnfenceable",
    expr: poolIs("Unfenceable"),
    for: "30m",
    summary: `A member of the pool ${POOL} could not be switched off if it failed`,
    description: `No standby would take its place. Run "oc describe hostpool ${POOL}", and read the condition Fenceable.`,
  },
];
