/** The objects that a backup holds besides its Hosts. */
import * as v from "valibot";
import { CONFIG_DEFINITION, CONFIGS, type RollcallConfig } from "../api/config.ts";
import { HISTORY, HISTORY_DEFINITION, type HistoryEntry } from "../api/history.ts";
import { API_VERSION } from "../api/names.ts";
import type { KubeObject } from "../api/objects.ts";
import { type Retirement, RETIREMENT_DEFINITION, RETIREMENTS } from "../api/retirement.ts";
import { HOST_POOL_DEFINITION, HOST_POOLS, type HostPool } from "../pools/api/host-pool.ts";
import { dig, type Mapping } from "../text/yaml.ts";
import { ownAnnotations } from "./fields.ts";
import { defined } from "./state.ts";

export interface Objects {
  readonly retirements: readonly Retirement[];
  readonly config: RollcallConfig | undefined;
  readonly pools: readonly HostPool[];
  readonly history: readonly HistoryEntry[];
}

const Strings = v.optional(v.record(v.string(), v.string()));
const Metadata = v.object({ name: v.pipe(v.string(), v.nonEmpty()), labels: Strings, annotations: Strings });

const SCHEMAS = new Map<unknown, v.GenericSchema>(
  [RETIREMENT_DEFINITION, CONFIG_DEFINITION, HOST_POOL_DEFINITION, HISTORY_DEFINITION].map(
    ({ resource, spec, status }) => [
      resource.kind,
      v.object({
        metadata: Metadata,
        spec: resource === CONFIGS ? v.optional(spec) : spec,
        status: v.optional(status ?? v.unknown()),
      }),
    ],
  ),
);

export function isBackedUpKind({ apiVersion, kind }: Mapping): boolean {
  return apiVersion === API_VERSION && SCHEMAS.has(kind);
}

export function whyDamaged(object: Mapping): string | undefined {
  const [issue] = v.safeParse(SCHEMAS.get(object["kind"]) ?? v.never(), object, { abortEarly: true }).issues ?? [];
  return issue && `the ${String(object["kind"])} is damaged at ${v.getDotPath(issue)}: ${issue.message}`;
}

/** `all` are objects in which `whyDamaged` finds nothing. */
export function sortedByKind(all: readonly Mapping[]): Objects {
  const ofKind = <T extends KubeObject>(resource: { kind: string; object?: T }) =>
    all.filter(({ kind }) => kind === resource.kind).map((object) => saved(resource, object as unknown as T) as T);
  return {
    retirements: ofKind(RETIREMENTS),
    config: ofKind(CONFIGS).at(-1),
    pools: ofKind(HOST_POOLS),
    history: ofKind(HISTORY),
  };
}

/**
 * The Retirements to create before the Hosts, and those to create after. A node name may have passed to another host,
 * which would be cut off if the name were retired before that host's pin is back.
 */
export function aroundHosts(retirements: readonly Retirement[]): Record<"before" | "after", Retirement[]> {
  return {
    before: retirements.filter(({ spec }) => spec.nodeName === undefined),
    after: retirements.filter(({ spec }) => spec.nodeName !== undefined),
  };
}

/** In the order in which it is safe to create them. Pools, which choose among the Hosts, come after those. */
export function inOrder({ retirements, config, pools, history }: Objects, hosts: readonly object[]): object[] {
  const { before, after } = aroundHosts(retirements);
  return [
    ...before.map((each) => saved(RETIREMENTS, each)),
    ...(config ? [saved(CONFIGS, config)] : []),
    // An entry's labels follow from its spec, and a history is long.
    ...history.map(({ metadata: { name }, spec }) => saved(HISTORY, { metadata: { name }, spec } as HistoryEntry)),
    ...hosts,
    ...after.map((each) => saved(RETIREMENTS, each)),
    ...pools.map((each) => saved(HOST_POOLS, each)),
  ];
}

/** The object without what the cluster derives again. A pool's members were chosen once, so they are kept. */
function saved({ kind }: { kind: string }, object: KubeObject): KubeObject {
  const { name, labels, annotations } = object.metadata;
  const members = dig(object, "status", "members") as Mapping[] | undefined;
  return defined({
    apiVersion: API_VERSION,
    kind,
    metadata: { name, labels, annotations: ownAnnotations(annotations) },
    spec: dig(object, "spec"),
    status: members && { members: members.map(({ host, role, state }) => ({ host, role, state })) },
  });
}
