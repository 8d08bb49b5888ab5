/** The record, on a Node, of the keys that Rollcall set there and so may remove. */
import * as v from "valibot";
import { ANNOTATIONS } from "../../api/names.ts";
import type { Node } from "../../api/objects.ts";

const Keys = v.optional(v.array(v.string()), []);
/** `pool` repeats the labels and taints that came from a HostPool. */
const Owned = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({ labels: Keys, annotations: Keys, taints: Keys, pool: Keys }),
);
export type Owned = v.InferOutput<typeof Owned>;

/** A record that cannot be read owns nothing. */
export function ownedKeys(node: Node): Owned {
  const result = v.safeParse(Owned, node.metadata.annotations?.[ANNOTATIONS.owned]);
  return result.success ? result.output : { labels: [], annotations: [], taints: [], pool: [] };
}

export function without(map: Readonly<Record<string, string>>, keys: readonly string[]): Record<string, string> {
  return Object.fromEntries(Object.entries(map).filter(([key]) => !keys.includes(key)));
}
