/**
 * Which of a Host's fields an inventory gave it. They are listed on the Host, so that a later inventory removes the
 * ones that it no longer has and no others, whether the installer, GitOps or `inventory apply` created the Host.
 */
import type { Bmc } from "../api/bmc.ts";
import type { Host } from "../api/host.ts";
import { ANNOTATIONS } from "../api/names.ts";
import type { Taint } from "../api/objects.ts";
import { isListed, LISTED_FIELDS } from "../host/listing.ts";
import { defined, unlessEmpty } from "./state.ts";

const BOOKKEEPING = new Set([LISTED_FIELDS, ANNOTATIONS.unlisted, "kubectl.kubernetes.io/last-applied-configuration"]);

type Annotations = Record<string, string> | undefined;
type Section = Record<string, unknown>;

export function ownAnnotations(annotations: Annotations): Annotations {
  return unlessEmpty(Object.fromEntries(Object.entries(annotations ?? {}).filter(([key]) => !BOOKKEEPING.has(key))));
}

/** A backup keeps the mark of a Host that an adoption or a command made, so that it is not restored as a listed one. */
export function savedAnnotations(host: Host): Annotations {
  const own = ownAnnotations(host.metadata.annotations);
  return isListed(host) ? own : { ...own, [ANNOTATIONS.unlisted]: "" };
}

function sectionsOf({ metadata, spec = {} }: Host) {
  // The join secret is left out: it is `rollcall ignition`'s, and no inventory takes it away.
  const { secretHash: _, ...match } = spec.match ?? {};
  return {
    labels: metadata.labels ?? {},
    annotations: ownAnnotations(metadata.annotations) ?? {},
    match,
    spec: { role: spec.role, addresses: spec.addresses },
    bmc: spec.bmc ?? ({} as Partial<Bmc>),
    nodeLabels: spec.nodeLabels ?? {},
    taints: Object.fromEntries((spec.taints ?? []).map((taint) => [taintKey(taint), taint])),
  };
}

function taintKey({ key, effect }: Taint): string {
  return `${key}:${effect}`;
}

/** Adds the annotations, and marks all fields as the inventory's. Even an empty list shows that the Host came from a file. */
export function withListedFields<H extends Host>(host: H, given: Annotations): H {
  const own = ownAnnotations(given);
  if (given?.[ANNOTATIONS.unlisted] !== undefined) {
    return { ...host, metadata: { ...host.metadata, annotations: { ...own, [ANNOTATIONS.unlisted]: "" } } };
  }
  const fields = Object.entries<Section>({ ...sectionsOf(host), annotations: own ?? {} }).flatMap(([section, values]) =>
    Object.keys(values).flatMap((key) => (values[key] === undefined ? [] : [`${section}.${key}`])),
  );
  const annotations = { ...own, [LISTED_FIELDS]: fields.toSorted().join(" ") };
  return { ...host, metadata: { ...host.metadata, annotations } };
}

export function cameFromFile({ metadata }: Host): boolean {
  return metadata.annotations?.[LISTED_FIELDS] !== undefined;
}

/** The live Host with the listed Host's fields, and without those that an earlier inventory gave and this one lacks. */
export function withFieldsOf(live: Host, listed: Host): Host {
  const [before, after] = [sectionsOf(live), sectionsOf(listed)];
  const earlier = new Set(live.metadata.annotations?.[LISTED_FIELDS]?.split(" "));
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
    [LISTED_FIELDS]: listed.metadata.annotations?.[LISTED_FIELDS] ?? (cameFromFile(live) ? "" : undefined),
  } as Annotations;
  const { address, ...bmc } = merged("bmc");
  const spec = {
    ...live.spec,
    role: merged("spec").role,
    addresses: merged("spec").addresses,
    match: unlessEmpty({ ...merged("match"), secretHash: live.spec?.match?.secretHash }),
    bmc: address === undefined ? undefined : { address, ...bmc },
    nodeLabels: unlessEmpty(merged("nodeLabels")),
    taints: unlessEmpty(Object.values(merged("taints"))),
  };
  const metadata = { ...live.metadata, labels: unlessEmpty(merged("labels")), annotations: unlessEmpty(annotations) };
  return defined({ ...live, metadata, spec: live.spec === undefined ? unlessEmpty(spec) : spec });
}

export interface Difference {
  /** Such as `match` or `nodeLabels`. The Host's own labels are `labels`. */
  readonly section: string;
  readonly key: string;
  readonly old: string | undefined;
  readonly planned: string | undefined;
}

/** Each field that an inventory can give, and that differs. */
export function differences(live: Host, planned: Host): Difference[] {
  const [before, after] = [live, planned].map((host): Record<string, Section> => {
    const sections = sectionsOf(host);
    const taints = Object.entries(sections.taints).map(([id, { value = "" }]) => [id, value] as const);
    return { ...sections, match: host.spec?.match ?? {}, taints: Object.fromEntries(taints) };
  });
  return Object.entries(after ?? {}).flatMap(([name, section]) =>
    sectionDifferences(name, before?.[name] ?? {}, section),
  );
}

export function sectionDifferences(section: string, before: Section, after: Section): Difference[] {
  const text = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value));
  const [olds, news] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
  return [...new Set([...olds.keys(), ...news.keys()])]
    .map((key) => ({ section, key, old: text(olds.get(key)), planned: text(news.get(key)) }))
    .filter(({ old, planned }) => old !== planned);
}
