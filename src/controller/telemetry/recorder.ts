import { eventAbout, type News, type Subject } from "../../api/event.ts";
import type { Event } from "../../api/objects.ts";
import type { Refusal } from "../../api/refusal.ts";
import { EVENTS } from "../../api/resources.ts";
import { hasStatus } from "../../kube/api-error.ts";
import type { Kube } from "../../kube/client.ts";
import type { QueueMaker, WorkQueue } from "../../kube/work-queue.ts";
import type { Fields, Log } from "../../runtime/log.ts";
import { describeError } from "../../runtime/text.ts";
import { Throttle } from "../../runtime/throttle.ts";
import type { Metrics } from "./metrics.ts";

export interface RecorderOptions {
  readonly kube: Kube;
  readonly metrics: Metrics;
  readonly log: Log;
  readonly queue: QueueMaker;
  readonly backgroundWrites: { awaitTurn(): Promise<void> };
}

/** About as long as the API server keeps an Event. */
const REPEAT_AFTER_MS = 60 * 60_000;
const STRANGERS = { burst: 25, everyMs: 10_000 };
const DROPPED_EVENTS = { burst: 1, everyMs: 5 * 60_000 };
/** Events are written behind the real work, and past this backlog only the log has them. */
const MAX_UNWRITTEN_EVENTS = 5000;

/** Tells operators what was decided: a log line, an Event and, for a refusal, a metric, all with one reason. */
export class Recorder {
  readonly #log: Log;
  readonly #metrics: Metrics;
  readonly #queue: WorkQueue;
  readonly #unwritten = new Map<string, Event>();
  readonly #repeats = new Throttle({ burst: 1, everyMs: REPEAT_AFTER_MS });
  readonly #strangers = new Throttle(STRANGERS);
  readonly #dropped = new Throttle(DROPPED_EVENTS);

  constructor({ kube, metrics, log, queue, backgroundWrites }: RecorderOptions) {
    this.#log = log;
    this.#metrics = metrics;
    this.#queue = queue("events", 1, async (name) => {
      await backgroundWrites.awaitTurn();
      const event = this.#unwritten.get(name);
      if (event !== undefined)
        await kube.create(EVENTS, event).catch((error: unknown) => this.#onRejected(event, error));
      this.#unwritten.delete(name);
    });
  }

  /** Something was done. `message` says on what evidence, or by whose command. */
  action(subject: Subject, reason: string, message: string, fields?: Fields): void {
    this.note(subject, reason, message, fields);
    this.#emit(subject, { type: "Normal", reason, message }, `${subject.metadata.uid} ${reason} ${message}`);
  }

  /** Something was done, and the object itself keeps the record. */
  note({ resource, metadata }: Subject, reason: string, message: string, fields?: Fields): void {
    this.#log.info(message, { reason, kind: resource.kind, name: metadata.name, ...fields });
  }

  /** Says a reason once an hour for each subject, however often it recurs. */
  refusal(subject: Subject, refusal: Refusal, about = subject.metadata.uid ?? ""): void {
    const { reason, message } = refusal;
    this.#metrics.refusals.inc({ reason });
    if (!this.#repeats.take(`${about} ${reason}`)) return;
    this.#log.warn(message, { reason, kind: subject.resource.kind, name: subject.metadata.name });
    this.#emit(subject, { type: "Warning", reason, message }, `${about} ${reason}`);
  }

  /** For refusals that anyone with the bootstrap credential can cause at will, which share one allowance. */
  strangerRefusal(subject: Subject, refusal: Refusal, about: string): void {
    const isNews = this.#repeats.waitMs(`${about} ${refusal.reason}`) === 0;
    if (isNews && this.#strangers.take()) this.refusal(subject, refusal, about);
    else this.#metrics.refusals.inc({ reason: refusal.reason });
  }

  #onRejected({ reason }: Event, error: unknown): void {
    // Another replica, or this one before a restart, has said so already.
    if (hasStatus(error, 409)) return;
    // These would fail again: a right is missing, the namespace is going away, or the Event is invalid.
    if (!hasStatus(error, 403, 404, 422)) throw error;
    if (this.#dropped.take(`${error.status}`)) {
      this.#log.warn("cannot write an Event, dropping it", { event: reason, error: describeError(error) });
    }
  }

  #emit(subject: Subject, news: News, identity: string): void {
    if (this.#unwritten.size >= MAX_UNWRITTEN_EVENTS) return;
    const event = eventAbout(subject, news, identity, new Date());
    this.#unwritten.set(event.metadata.name, event);
    this.#queue.add(event.metadata.name);
  }
}
