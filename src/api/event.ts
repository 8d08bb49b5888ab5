import { createHash } from "node:crypto";
import { type Event, type Metadata, timestamp } from "./objects.ts";
import type { Resource } from "./resources.ts";

export interface Subject {
  readonly resource: Resource<unknown>;
  readonly metadata: Metadata;
}

export interface News {
  readonly type: "Normal" | "Warning";
  readonly reason: string;
  readonly message: string;
}

/** Events of equal `identity` get one name, so the API server keeps only the first. */
export function eventAbout({ resource, metadata }: Subject, news: News, identity: string, now: Date): Event {
  const { name, namespace, uid } = metadata;
  return {
    metadata: {
      name: `rollcall.${createHash("sha256").update(identity).digest("hex").slice(0, 20)}`,
      // That is where Kubernetes keeps the Events of cluster-scoped objects.
      namespace: namespace ?? "default",
    },
    involvedObject: { apiVersion: resource.apiVersion, kind: resource.kind, name, namespace, uid },
    source: { component: "rollcall" },
    ...news,
    firstTimestamp: timestamp(now),
    lastTimestamp: timestamp(now),
    count: 1,
  };
}
