/** A Host object, as `export` and `oc get` print it, as a row. */
import { Bmc } from "../api/bmc.ts";
import { HostSpec, Match, Pin } from "../api/host.ts";
import { API_VERSION } from "../api/names.ts";
import { dig, isMapping, type Mapping } from "../text/yaml.ts";
import type { Row } from "./sources/rows.ts";
import { DECISIONS, unlessEmpty } from "./state.ts";

export function hostRow(host: Mapping): Omit<Row, "place"> {
  const { apiVersion, kind, metadata, spec, status } = host;
  const match = dig(spec, "match");
  if (kind !== "Host" || apiVersion !== API_VERSION) {
    return { cells: { name: dig(metadata, "name") }, problems: [`must have kind Host and apiVersion ${API_VERSION}`] };
  }
  const pick = (from: unknown, keys: readonly string[]) => Object.fromEntries(keys.map((key) => [key, dig(from, key)]));
  const pin = dig(status, "keyFingerprint") === undefined ? undefined : pick(status, Object.keys(Pin.entries));
  const cells = {
    ...pick(match, Object.keys(Match.entries)),
    name: dig(metadata, "name"),
    addresses: dig(spec, "addresses"),
    role: dig(spec, "role"),
    labels: dig(spec, "nodeLabels"),
    taints: dig(spec, "taints"),
    bmc: dig(spec, "bmc", "address"),
    bmcCredentials: dig(spec, "bmc", "credentialsName"),
    bmcFingerprint: dig(spec, "bmc", "certificateFingerprint"),
    hostLabels: dig(metadata, "labels"),
    hostAnnotations: dig(metadata, "annotations"),
    rollcallState: unlessEmpty({ ...pick(spec, DECISIONS), pin }) ?? (status ? {} : undefined),
  };
  const problems = [
    ...strayFields("", host, (key) => ["apiVersion", "kind", "metadata", "spec", "status"].includes(key)),
    ...strayFields("spec.", spec, (key) => Object.hasOwn(HostSpec.entries, key)),
    ...strayFields("spec.bmc.", dig(spec, "bmc"), (key) => Object.hasOwn(Bmc.entries, key)),
    ...strayFields("spec.match.", match, (key) => Object.hasOwn(Match.entries, key)),
  ];
  return { cells, problems };
}

/** The API server would drop a misspelt field, and with it a part of the host's identity. */
function strayFields(prefix: string, value: unknown, isKnown: (key: string) => boolean): string[] {
  if (value === undefined || value === null) return [];
  if (!isMapping(value)) return [`${prefix.slice(0, -1)} must be a mapping`];
  return Object.keys(value).flatMap((key) => (isKnown(key) ? [] : [`${prefix}${key} is not a field of a Host`]));
}
