/** Keeps one picture of the cluster current for all open pages, through outages, installs and changes of rights. */
import type { Host } from "../../api/host.ts";
import { timestamp } from "../../api/objects.ts";
import { SummaryKube } from "../../diagnosis/read/summary-kube.ts";
import { machineKindOf } from "../../fleet/live/machine-kind.ts";
import type { Kube } from "../../kube/client.ts";
import { sleep } from "../../runtime/backoff.ts";
import { describeError } from "../../runtime/text.ts";
import { changesBetween, isEmpty, type Picture } from "../view/changes.ts";
import { concernsOf } from "../view/concerns.ts";
import type { Access, Link, Row, Sections, Update } from "../view/model.ts";
import { valueOf } from "../view/part.ts";
import { readAccess } from "./access.ts";
import { partOf } from "./failure.ts";
import { FleetWatch } from "./fleet-watch.ts";
import { type Obstacle, probe } from "./probe.ts";
import { readCheckup, readClaims } from "./readings.ts";
import { Refresher } from "./refresher.ts";

const PROBE_EVERY_MS = 1500;
const ACCESS_EVERY_MS = 15_000;
const SEND_EVERY_MS = 100;
/** A page that hears nothing for much longer than this knows that it has lost us. */
const HEARTBEAT_MS = 5000;
/** A watch that is only being renewed is not fresh for a moment, and that is no outage. */
const STALE_AFTER_MS = 3000;
/** The heavier reads wait this long after a page's first view, so that they do not hold it up. */
const HEAD_START_MS = 500;

export class LiveFleet {
  readonly #kube: Kube;
  readonly #cluster: Sections["cluster"];
  #watch: FleetWatch | undefined;
  #obstacle: Extract<Link, { cause: string }> | undefined;
  #access: Access | undefined;
  #accessDueAt = 0;
  #freshAt = 0;
  #picture: Picture | undefined;
  #followers = 0;
  #firstViewAt = Infinity;

  readonly #checkup = new Refresher(() => partOf(() => readCheckup(this.#kube)), {
    restMs: 3000,
    restFactor: 10,
    maxAgeMs: 60_000,
  });

  readonly #claims = new Refresher(() => partOf(() => readClaims(this.#kube, this.#rows() ?? [], this.seesProofs)), {
    restMs: 200,
    restFactor: 5,
    maxAgeMs: 30_000,
  });

  constructor(kube: Kube, cluster: Sections["cluster"]) {
    this.#kube = new SummaryKube(kube);
    this.#cluster = cluster;
  }

  get access(): Access | undefined {
    return this.#access;
  }

  get seesProofs(): boolean {
    return this.#access?.seesProofs === true;
  }

  host(name: string): Host | undefined {
    return this.#watch?.host(name);
  }

  checkAgain(): void {
    this.#checkup.hurry();
  }

  async run(signal: AbortSignal): Promise<void> {
    const isWanted = () => this.#followers > 0 && ["live", "stalled"].includes(this.#link().state);
    const hasStarted = () => isWanted() && performance.now() > this.#firstViewAt + HEAD_START_MS;
    const onRead = () => (this.#picture = undefined);
    void this.#claims.run(isWanted, onRead, signal);
    const onChecked = () => {
      // Somebody is probably mending it, and no watch would tell us when they have.
      if (valueOf(this.#checkup.value)?.checks.some(({ state }) => state === "fail")) this.#checkup.markStale();
      onRead();
    };
    void this.#checkup.run(hasStarted, onChecked, signal);
    for (; !signal.aborted; await sleep(PROBE_EVERY_MS, signal)) {
      const obstacle = await probe(this.#kube, signal);
      this.#settle(isReadable(obstacle) ? ((await this.#connect().catch(asLoss)) ?? obstacle) : obstacle);
      if (hasStarted()) this.#watch?.watchNodes();
    }
    this.#watch?.stop();
  }

  /** Everything at first, and then each change. A slow reader gets fewer and larger updates. */
  async *follow(signal: AbortSignal): AsyncGenerator<Update> {
    this.#followers++;
    try {
      let [sent, sentAt]: [Picture | undefined, number] = [undefined, -Infinity];
      for (; !signal.aborted; await sleep(sent?.rows ? SEND_EVERY_MS : SEND_EVERY_MS / 5, signal)) {
        const isDue = performance.now() - sentAt > HEARTBEAT_MS;
        const picture = (this.#picture ??= this.#draw());
        if (picture === sent && !isDue) continue;
        const update = changesBetween(sent, picture, this.#kube.transport.serverNow());
        sent = picture;
        if (isEmpty(update) && !isDue) continue;
        sentAt = performance.now();
        if (picture.rows !== undefined) this.#firstViewAt = Math.min(this.#firstViewAt, sentAt);
        yield update;
      }
    } finally {
      this.#followers--;
    }
  }

  async #connect(): Promise<undefined> {
    if (this.#watch === undefined) {
      const onChange = ({ hosts }: { hosts: boolean }) => this.#changed(hosts);
      this.#watch = new FleetWatch(this.#kube, await machineKindOf(this.#kube), { onChange });
      this.#freshAt = performance.now();
    } else if (!isReadable(this.#obstacle)) this.#watch.rewatch();
    if (performance.now() < this.#accessDueAt && isReadable(this.#obstacle)) return;
    const access = await readAccess(this.#kube);
    if (access.seesProofs !== this.seesProofs) this.#forgetReadings();
    [this.#access, this.#accessDueAt] = [access, performance.now() + ACCESS_EVERY_MS];
  }

  #settle(obstacle: Obstacle | undefined): void {
    if ((obstacle === undefined) !== (this.#obstacle === undefined)) this.#changed(true);
    if (this.#obstacle !== undefined && obstacle === undefined) this.#freshAt = performance.now();
    const since = this.#obstacle?.since ?? timestamp(this.#kube.transport.serverNow());
    this.#obstacle = obstacle && { ...obstacle, since };
    // What was last seen stays on screen through an outage, but not once it is gone or no longer the user's to see.
    if (obstacle?.state === "forbidden" || obstacle?.state === "notInstalled") {
      this.#watch?.stop();
      this.#watch = undefined;
      this.#forgetReadings();
    }
    this.#picture = undefined;
  }

  #forgetReadings(): void {
    for (const reading of [this.#checkup, this.#claims]) {
      reading.value = undefined;
      reading.markStale();
    }
  }

  #changed(hosts: boolean): void {
    this.#picture = undefined;
    if (hosts) for (const reading of [this.#checkup, this.#claims]) reading.markStale();
  }

  #rows(): readonly Row[] | undefined {
    return this.#watch?.hasFleet && this.#access ? this.#watch.rows(this.seesProofs) : undefined;
  }

  #link(): Link {
    const watch = this.#watch;
    if (this.#obstacle !== undefined) return this.#obstacle;
    if (watch === undefined || this.#access === undefined) return { state: "connecting" };
    if (watch.isFresh) this.#freshAt = performance.now();
    // The first list of a large fleet may take a while, so only its failure counts.
    else if (!watch.hasFleet && watch.lastError === "") return { state: "connecting" };
    const staleMs = performance.now() - this.#freshAt;
    if (watch.hasFleet && staleMs < STALE_AFTER_MS) return { state: "live" };
    const since = new Date(this.#kube.transport.serverNow().getTime() - staleMs);
    return { state: "lost", cause: watch.lastError || "the watch has ended", since: timestamp(since) };
  }

  #draw(): Picture {
    const [rows, pools] = [this.#rows(), this.#watch?.pools()];
    const [checkup, claims] = [this.#checkup.value, this.#claims.value];
    const concerns = concernsOf(rows ?? [], valueOf(pools) ?? [], valueOf(checkup)?.checks ?? []);
    const own = { cluster: this.#cluster, link: this.#link(), access: this.#access, unseen: this.#watch?.unseen ?? [] };
    return { rows, sections: { ...own, concerns, checkup, claims, pools } };
  }
}

/** A summary that stands still can be read, and is better than nothing. */
function isReadable(obstacle: Obstacle | undefined): boolean {
  return obstacle === undefined || obstacle.state === "stalled";
}

function asLoss(error: unknown): Obstacle {
  return { state: "lost", cause: describeError(error) };
}
