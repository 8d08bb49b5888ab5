/** How an object in the cluster differs from the one that this version ships. */
import { isDeepStrictEqual } from "node:util";
import { dig, isMapping } from "../../text/yaml.ts";
import type { Manifest } from "../manifests/manifest.ts";
import { shippedEntry } from "./upgrade.ts";

export interface Drift {
  /** What applying ours would change, each as "path: now -> then". */
  readonly changes: readonly string[];
  /** The fields that somebody else added, which applying ours leaves in place. */
  readonly additions: readonly string[];
}

const MAX_SHOWN_LENGTH = 80;

/** `applied` is the API server's answer to a dry run, so a field that it defaults is no difference. */
export function driftOf(live: Manifest, applied: Manifest): Drift {
  return {
    changes: differences("", comparable(live), comparable(applied)),
    additions: additionsTo(applied, shippedEntry(live)?.manager),
  };
}

function comparable({ metadata: { labels, annotations }, status: _status, ...content }: Manifest): object {
  return { ...content, metadata: { labels, annotations } };
}

function differences(path: string, now: unknown, then: unknown): string[] {
  if (isDeepStrictEqual(now, then)) return [];
  if (Array.isArray(now) && Array.isArray(then) && now.length === then.length) {
    return now.flatMap((item, index) => differences(`${path}[${index}]`, item, then[index]));
  }
  if (isMapping(now) && isMapping(then)) {
    const keys = [...new Set([...Object.keys(now), ...Object.keys(then)])];
    return keys.flatMap((key) => differences(path ? `${path}.${key}` : key, now[key], then[key]));
  }
  return [`${path}: ${shown(now)} -> ${shown(then)}`];
}

function shown(value: unknown): string {
  if (value === undefined) return "unset";
  const text = JSON.stringify(value);
  if (text.length <= MAX_SHOWN_LENGTH) return text;
  return Array.isArray(value) ? `a list of ${value.length}` : `${text.length} characters`;
}

/** Left out are labels, annotations, the defaults that its creator owns, and the kinds that OpenShift itself adds to. */
function additionsTo(object: Manifest, creator: string | undefined): string[] {
  if (object.kind === "ServiceAccount" || object.kind === "Namespace") return [];
  const ours = shippedEntry(object);
  const others = (object.metadata.managedFields ?? []).filter(
    (entry) => entry !== ours && entry.manager !== creator && entry.subresource !== "status",
  );
  return others.flatMap(({ manager, fieldsV1 }) =>
    fieldsBeyond(fieldsV1, ours?.fieldsV1)
      .filter((path) => !/^\.(metadata|status|spec\.template\.metadata)\b/.test(path))
      .map((path) => `${path.slice(1)}, set by ${manager}`),
  );
}

/** In managedFields, "f:name" is a field, and "k:" or "v:" begins an item of a list. */
function fieldsBeyond(theirs: unknown, ours: unknown): string[] {
  return Object.entries(isMapping(theirs) ? theirs : {}).flatMap(([key, below]) => {
    if (key === ".") return [];
    const step = key.startsWith("f:") ? `.${key.slice(2)}` : `[${key.slice(2)}]`;
    return dig(ours, key) === undefined ? [step] : fieldsBeyond(below, dig(ours, key)).map((rest) => step + rest);
  });
}
