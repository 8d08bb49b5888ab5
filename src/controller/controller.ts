/** Puts the caches, the election and the reconcilers together, and runs them. */
import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { hostname } from "node:os";
import type { FleetSummary } from "../api/fleet-summary.ts";
import type { MachineKind } from "../api/machine-kind.ts";
import { CONTROLLER_NAME, NAMESPACE } from "../api/names.ts";
import { platformOf, platformProblem } from "../api/platform.ts";
import { CachedFleet } from "../fleet/live/cached-fleet.ts";
import { Caches } from "../fleet/live/caches.ts";
import type { Cache } from "../kube/cache.ts";
import { Kube } from "../kube/client.ts";
import type { ConfigSource } from "../kube/connection.ts";
import { Election } from "../kube/lease.ts";
import { Transport } from "../kube/transport.ts";
import { WorkQueue } from "../kube/work-queue.ts";
import { ServiceCaches } from "../pools/controller/caches.ts";
import { reconcilePools } from "../pools/controller/pools.ts";
import { sleep } from "../runtime/backoff.ts";
import { KeyedLock } from "../runtime/keyed-lock.ts";
import type { Log } from "../runtime/log.ts";
import { describeError } from "../runtime/text.ts";
import { Throttle } from "../runtime/throttle.ts";
import { RELEASE } from "../runtime/version.ts";
import type { ControllerOptions } from "./flags.ts";
import { reconcileRequests } from "./join/requests.ts";
import { reconcileClusterAddresses } from "./reconcilers/cluster-addresses.ts";
import { reconcileCsrs } from "./reconcilers/csrs.ts";
import { reconcileHistory } from "./reconcilers/history.ts";
import { reconcileHostStatuses } from "./reconcilers/host-statuses.ts";
import { reconcileHosts } from "./reconcilers/hosts.ts";
import { reconcileMachines } from "./reconcilers/machines.ts";
import { reconcileNodes } from "./reconcilers/nodes.ts";
import { reconcileRetirements } from "./reconcilers/retirements.ts";
import { reconcileRevocations } from "./reconcilers/revocations.ts";
import { reconcileRights } from "./reconcilers/rights.ts";
import { reconcileSummaries } from "./reconcilers/summaries.ts";
import { reconcilePackedHosts } from "./seed/packed-hosts.ts";
import { BackgroundWrites } from "./shared/background-writes.ts";
import type { Context } from "./shared/context.ts";
import { PolicyGuard } from "./shared/policy-guard.ts";
import { serve } from "./telemetry/endpoints.ts";
import { fleetView } from "./telemetry/fleet-gauges.ts";
import { Metrics } from "./telemetry/metrics.ts";
import { observe } from "./telemetry/observer.ts";
import { Recorder } from "./telemetry/recorder.ts";

const RECONCILERS = [
  reconcilePackedHosts,
  reconcileRequests,
  reconcileHosts,
  reconcileRetirements,
  reconcileRevocations,
  reconcileHistory,
  reconcileClusterAddresses,
  reconcileMachines,
  reconcileCsrs,
  reconcileNodes,
  reconcileHostStatuses,
  reconcileRights,
];

const PROBE_POLICY_EVERY_MS = 30_000;
/** While hosts may be waiting on it. */
const PROBE_UNENFORCED_POLICY_EVERY_MS = 1000;
const LOGGED_FAILURES = { burst: 20, everyMs: 5000 };
/** Answers that are part of ordinary work, and so count as no error. */
const ROUTINE_STATUSES = [404, 409, 410, 422];
const DRAIN = { everyMs: 20, atMostMs: 500 };

export class Controller {
  readonly caches: Caches;
  readonly fleet: CachedFleet;
  readonly #options: ControllerOptions;
  readonly #log: Log;
  /** Not held back by the election: for reads, the Lease and dry runs. */
  readonly #kube: Kube;
  readonly #guard: PolicyGuard;
  readonly #metrics: Metrics;
  readonly #election: Election | undefined;
  readonly #queues = new Map<string, WorkQueue>();
  readonly #loggedFailures = new Throttle(LOGGED_FAILURES);
  readonly #loggedProbeFailures = new Throttle({ burst: 1, everyMs: 60_000 });
  readonly #stop = new AbortController();
  #serviceCaches: ServiceCaches | undefined;
  #summaries: Cache<FleetSummary> | undefined;
  #fatal: string | undefined;
  #staleSince: number | undefined = performance.now();
  #wasLeading = false;

  constructor(source: ConfigSource, options: ControllerOptions, log: Log, machines: MachineKind) {
    // A kubeconfig that cannot be read will not mend itself, so that ends the start.
    source.load();
    this.caches = new Caches(machines, { needsPools: options.hostPools });
    this.fleet = new CachedFleet(this.caches);
    this.#options = options;
    this.#log = log;
    const onFailure = (code: number) => ROUTINE_STATUSES.includes(code) || this.#metrics.apiErrors.inc({ code });
    this.#kube = new Kube(new Transport(source, { onFailure, log }));
    this.#guard = new PolicyGuard(this.#kube, machines, log);
    this.#metrics = new Metrics({
      hosts: () => this.caches.hosts.values(),
      requests: () => this.caches.requests.values(),
      fleet: () => (this.ready ? fleetView(this.caches, this.fleet, this.#kube.transport.serverNow()) : undefined),
      queueDepths: () => [...this.#queues].map(([name, queue]) => [name, queue.depth]),
      isLeader: () => this.leading,
      isPolicyEnforced: () => this.#guard.enforced,
    });
    if (options.leaderElect && !options.observeOnly) {
      // There is one Lease for the cluster, wherever a controller runs.
      const lease = { namespace: NAMESPACE, name: CONTROLLER_NAME };
      const identity = `${hostname()}_${randomUUID()}`;
      const isFit = () => performance.now() - (this.#staleSince ?? Infinity) < options.watchTimeout * 1000;
      const onChange = () => this.#onElection();
      this.#election = new Election({ kube: this.#kube, lease, identity, log, isFit, onChange });
    }
    if (!options.observeOnly) this.#startReconcilers();
  }

  get leading(): boolean {
    return !this.#options.observeOnly && (this.#election?.leading ?? true);
  }

  get ready(): boolean {
    return this.caches.all().every((cache) => cache.fresh);
  }

  /** Runs until the signal aborts. Rejects only if this cluster is one that Rollcall must not touch. */
  async run(stop: AbortSignal): Promise<void> {
    const { metricsBindAddress, healthProbeBindAddress, observeOnly, watchTimeout } = this.#options;
    const probes = { "/healthz": () => "ok\n", "/readyz": () => (this.ready ? "ok\n" : undefined) };
    const metrics = { "/metrics": () => this.#metrics.registry.metrics() };
    const servers = [
      metricsBindAddress && (await serve(metricsBindAddress, metrics)),
      healthProbeBindAddress && (await serve(healthProbeBindAddress, probes)),
    ];
    this.#log.info("starting", { release: RELEASE });

    const signal = AbortSignal.any([stop, this.#stop.signal]);
    setMaxListeners(0, signal);
    const watching = { kube: this.#kube, log: this.#log, signal, timeoutSeconds: watchTimeout };
    const drained = new AbortController();
    const election = this.#election?.run(drained.signal);
    await Promise.all([
      ...this.caches.all().map((cache) => cache.run({ ...watching, onFreshness: () => this.#onFreshness() })),
      this.#summaries?.run({ ...watching, onFreshness: () => undefined }),
      this.#serviceCaches?.run(watching, this.caches.pools),
      observeOnly ? observe(this.caches, this.#log, signal) : this.#probePolicies(signal),
    ]);

    // The lease is handed back only once our writes have ended, so that they cannot cross the next leader's.
    this.#stop.abort();
    this.#update();
    const isBusy = () => [...this.#queues.values()].some((queue) => queue.running > 0);
    for (let ms = 0; ms < DRAIN.atMostMs && isBusy(); ms += DRAIN.everyMs) await sleep(DRAIN.everyMs);
    drained.abort();
    await election;
    this.#kube.transport.close();
    for (const server of servers) if (server) server.close().closeAllConnections();
    if (this.#fatal !== undefined) throw new Error(this.#fatal);
    this.#log.info("stopped");
  }

  #startReconcilers(): void {
    const beforeWrite = () => {
      if (!this.leading) throw new Error("this replica does not hold the lease");
    };
    const shared = {
      kube: new Kube(this.#kube.transport.with({ beforeWrite })),
      metrics: this.#metrics,
      queue: this.#queue.bind(this),
      backgroundWrites: new BackgroundWrites(),
    };
    const ctx: Context = {
      ...shared,
      caches: this.caches,
      fleet: this.fleet,
      guard: this.#guard,
      hostLock: new KeyedLock(),
      rightsMadeAhead: new Set(),
      isLeading: () => this.leading,
      stopping: this.#stop.signal,
      recorder: new Recorder({ ...shared, log: this.#log }),
    };
    for (const start of RECONCILERS) start(ctx);
    this.#summaries = reconcileSummaries(ctx);
    if (!this.#options.leavesPools) reconcilePools(ctx, (this.#serviceCaches = new ServiceCaches()));
  }

  #queue(name: string, concurrency: number, reconcile: (key: string) => Promise<void>): WorkQueue {
    const onError = (key: string, error: unknown, failures: number) => {
      if (!Number.isInteger(Math.log2(failures)) || !this.#loggedFailures.take()) return;
      this.#log.error("cannot reconcile, will retry", { queue: name, key, failures, error: describeError(error) });
    };
    const queue = new WorkQueue({ concurrency, reconcile, onError });
    this.#queues.set(name, queue);
    return queue;
  }

  #onElection(): void {
    const hasTakenOver = this.leading && !this.#wasLeading;
    this.#wasLeading = this.leading;
    // Whatever cut off the last leader may have dropped our watches too, and hidden its last writes from us.
    if (hasTakenOver) for (const cache of this.caches.all()) cache.rewatch();
    this.#update();
  }

  #onFreshness(): void {
    this.#staleSince = this.ready ? undefined : (this.#staleSince ?? performance.now());
    this.#fatal = platformProblem(platformOf(this.caches.infrastructure.get("cluster")), this.caches.machineKind);
    if (this.#fatal !== undefined) this.#stop.abort();
    else if (this.ready)
      this.#log.info("ready", { hosts: this.caches.hosts.size, machines: this.caches.machines.size });
    this.#update();
  }

  #update(): void {
    const isWorking = this.ready && this.leading && !this.#stop.signal.aborted;
    for (const queue of this.#queues.values()) queue.paused = !isWorking;
  }

  async #probePolicies(signal: AbortSignal): Promise<void> {
    for (let probedAt = -Infinity; !signal.aborted; await sleep(PROBE_UNENFORCED_POLICY_EVERY_MS, signal)) {
      const isAwaited = !this.#guard.enforced && this.caches.requests.size > 0;
      if (!isAwaited && performance.now() - probedAt < PROBE_POLICY_EVERY_MS) continue;
      probedAt = performance.now();
      void this.#guard.check().catch((error: unknown) => {
        if (signal.aborted || !this.#loggedProbeFailures.take()) return;
        this.#log.warn("cannot tell whether the admission policies are enforced", { error: describeError(error) });
      });
    }
  }
}
