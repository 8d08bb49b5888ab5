/** How the summary is cut into a fixed set of FleetSummaries, so that one host's change rewrites only a small one. */
import { crc32, gunzipSync, gzipSync } from "node:zlib";
import { type FleetSummary, SUMMARY_OF } from "../api/fleet-summary.ts";
import { HOSTS } from "../api/host.ts";
import { JOIN_REQUESTS } from "../api/join-request.ts";
import type { KubeObject } from "../api/objects.ts";
import { NODES, type Resource } from "../api/resources.ts";
import { RETIREMENTS } from "../api/retirement.ts";
import { summariseHost, summariseNode, summariseRequest, summariseRetirement } from "./allow-list.ts";

export interface SummarisedKind<T extends KubeObject = KubeObject> {
  readonly resource: Resource<T>;
  readonly parts: number;
  /** Gives nothing for an object that is left out. */
  summarise(object: T): T | undefined;
}

export const SUMMARISED = {
  hosts: { resource: HOSTS, parts: 32, summarise: summariseHost },
  nodes: { resource: NODES, parts: 16, summarise: summariseNode },
  retirements: { resource: RETIREMENTS, parts: 8, summarise: summariseRetirement },
  // Strangers can file these, and so can keep only one part busy. The controller stores at most 1,000.
  requests: { resource: JOIN_REQUESTS, parts: 1, summarise: summariseRequest },
} as const;

export function summarisedKind({ apiVersion, plural }: Resource<unknown>): SummarisedKind | undefined {
  return Object.values(SUMMARISED).find(
    ({ resource }) => resource.apiVersion === apiVersion && resource.plural === plural,
  );
}

export function partNames({ resource, parts }: SummarisedKind): string[] {
  return Array.from({ length: parts }, (_, index) => `${resource.plural}-${index}`);
}

/** The name of the part that holds the object of this name. */
export function partOf({ resource, parts }: SummarisedKind, name: string): string {
  return `${resource.plural}-${crc32(name) % parts}`;
}

/** Takes all objects of the kind. The same objects, in any order, give the same bytes. */
export function pack(kind: SummarisedKind, part: string, objects: Iterable<KubeObject>): FleetSummary {
  const items: KubeObject[] = [];
  for (const object of objects) {
    const item = partOf(kind, object.metadata.name) === part ? kind.summarise(object) : undefined;
    if (item !== undefined) items.push(item);
  }
  items.sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
  return {
    metadata: { name: part, labels: { [SUMMARY_OF]: kind.resource.plural } },
    spec: { items: items.length === 0 ? "" : gzipSync(JSON.stringify(items)).toString("base64") },
  };
}

/** Each object gets the resourceVersion of its part, which has risen whenever the object has changed. */
export function unpack({ resource }: SummarisedKind, part: FleetSummary | undefined): KubeObject[] {
  if (!part?.spec?.items) return [];
  const items = JSON.parse(gunzipSync(Buffer.from(part.spec.items, "base64")).toString()) as KubeObject[];
  const { apiVersion, kind } = resource;
  const { resourceVersion } = part.metadata;
  return items.map((item) => ({ apiVersion, kind, ...item, metadata: { ...item.metadata, resourceVersion } }));
}
