/**
 * Which of a Host's fields an inventory gave it. They are listed on the Host, so that a later inventory removes the
 * ones that it no longer has and no others, whether the installer, GitOps or `inventory apply` created the Host.
 */
import type { Host } from "../api/host.ts";
import { GROUP } from "../api/names.ts";
import type { Taint } from "../api/objects.ts";
import { defined, unlessEmpty } from "./state.ts";

const LISTED = `${GROUP}/listed-fields`;
const BOOKKEEPING = new Set([LISTED, "kubectl.kubernetes.io/last-applied-configuration"]);

type Annotations = Record<string, string> | undefined;
type Section = Record<string, unknown>;

export function ownAnnotations(annotations: Annotations): Annotations {
  return unlessEmpty(Object.fromEntries(Object.entries(annotations ?? {}).filter(([key]) => !BOOKKEEPING.has(key))));
}

function sectionsOf({ metadata, spec = {} }: Host) {
  // The join secret is left out: it is `rollcall ignition`'s, and no inventory takes it away.
  const { secretHash: _, ...match } = spec.match ?? {};
  return {
    labels: metadata.labels ?? {},
    annotations: ownAnnotations(metadata.annotations) ?? {},
    match,
    spec: { role: spec.role },
    nodeLabels: spec.nodeLabels ?? {},
    taints: Object.fromEntries((spec.taints ?? []).map((taint) => [taintKey(taint), taint])),
  };
}

function taintKey({ key, effect }: Taint): string {
  return `${key}:${effect}`;
}

/** Marks all of the Host's fields as the inventory's. */
export function withListedFields<H extends Host>(host: H): H {
  const fields = Object.entries<Section>(sectionsOf(host)).flatMap(([section, values]) =>
    Object.keys(values).flatMap((key) => (values[key] === undefined ? [] : [`${section}.${key}`])),
  );
  if (fields.length === 0) return host;
  const annotations = { ...host.metadata.annotations, [LISTED]: fields.toSorted().join(" ") };
  return { ...host, metadata: { ...host.metadata, annotations } };
}

/** The live Host with the listed Host's fields, and without those that an earlier inventory gave and this one lacks. */
export function withFieldsOf(live: Host, listed: Host): Host {
  const [before, after] = [sectionsOf(live), sectionsOf(listed)];
  const earlier = new Set(live.metadata.annotations?.[LISTED]?.split(" "));
  function merged<Name extends keyof typeof before>(section: Name): (typeof before)[Name] {
    const given: Section = defined(after[section]);
    const kept = Object.entries<unknown>(before[section]).filter(
      ([key]) => Object.hasOwn(given, key) || !earlier.has(`${section}.${key}`),
    );
    return { ...Object.fromEntries(kept), ...given } as (typeof before)[Name];
  }
  const bookkeeping = Object.entries(live.metadata.annotations ?? {}).filter(([key]) => BOOKKEEPING.has(key));
  const annotations = {
    ...Object.fromEntries(bookkeeping),
    ...merged("annotations"),
    [LISTED]: listed.metadata.annotations?.[LISTED],
  } as Annotations;
  const spec = {
    ...live.spec,
    role: merged("spec").role,
    match: unlessEmpty({ ...merged("match"), secretHash: live.spec?.match?.secretHash }),
    nodeLabels: unlessEmpty(merged("nodeLabels")),
    taints: unlessEmpty(Object.values(merged("taints"))),
  };
  const metadata = { ...live.metadata, labels: unlessEmpty(merged("labels")), annotations: unlessEmpty(annotations) };
  return defined({ ...live, metadata, spec: live.spec === undefined ? unlessEmpty(spec) : spec });
}
