/**
 * What a viewer may see of the kinds that hold a serial or a secret. RBAC cannot hide a field, so a viewer has no right
 * to these kinds, and a field reaches it only by being named here.
 */
import { CONDITIONS, findCondition } from "../api/conditions.ts";
import type { Host } from "../api/host.ts";
import type { JoinRequest } from "../api/join-request.ts";
import { ANNOTATIONS, GROUP, OUT_OF_SERVICE } from "../api/names.ts";
import type { Condition, Metadata, Node } from "../api/objects.ts";
import type { Retirement } from "../api/retirement.ts";
import { isListed, LISTED_FIELDS } from "../host/listing.ts";

/** `true` takes a plain value, or a list or map of them. An object's fields must be named one by one. */
type Allowed<T> = T extends readonly (infer Item)[]
  ? Allowed<Item>
  : T extends object
    ? string extends keyof T
      ? true
      : { readonly [K in keyof T]?: Allowed<NonNullable<T[K]>> }
    : true;

function only<T>(value: T, allowed: Allowed<T>): T {
  return prune(value, allowed) as T;
}

function prune(value: unknown, allowed: unknown): unknown {
  if (allowed === true || value === undefined || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => prune(item, allowed));
  const kept: Record<string, unknown> = {};
  for (const [field, inner] of Object.entries(allowed as object)) {
    const held = (value as Record<string, unknown>)[field];
    if (held !== undefined) kept[field] = prune(held, inner);
  }
  return kept;
}

const IDENTITY: Allowed<Metadata> = { name: true, uid: true, creationTimestamp: true, deletionTimestamp: true };

const CONDITION: Allowed<Condition> = {
  type: true,
  status: true,
  reason: true,
  message: true,
  lastTransitionTime: true,
  observedGeneration: true,
};

const RETIRED = { keyFingerprint: true, nodeName: true, nodeUID: true, cause: true, at: true } as const;

export const HOST: Allowed<Host> = {
  metadata: { ...IDENTITY, generation: true, labels: true },
  spec: {
    role: true,
    nodeLabels: true,
    taints: { key: true, value: true, effect: true },
    addresses: true,
    blocked: true,
    cutOff: { id: true, nodeName: true, at: true },
    approval: { keyFingerprint: true, keepNode: true, by: true },
    claimApproval: { domain: true, at: true, by: true },
    replacement: { id: true, expiresAt: true, tpm: true, nodeName: true, nodeUID: true, by: true },
    renaming: { id: true, from: true, to: true, nodeName: true, nodeUID: true },
    retired: RETIRED,
  },
  status: {
    phase: true,
    keyFingerprint: true,
    admittedBy: true,
    admittedAt: true,
    nodeName: true,
    replacementID: true,
    contestedBy: true,
    tpm: true,
    tpmPinnedAt: true,
    addresses: true,
    claims: { domain: true, recent: { address: true, at: true }, approvedAt: true },
    mtu: true,
    lastCheckIn: true,
    clientCertificateExpiresAt: true,
    servingCertificateExpiresAt: true,
    managedBy: true,
    pool: { name: true, role: true, state: true },
    conditions: CONDITION,
  },
};

export function summariseHost(host: Host): Host {
  const summary = only(host, HOST);
  // Without its match and its annotations, a listed Host would look like one that an adoption made.
  summary.metadata.annotations = { [isListed(host) ? LISTED_FIELDS : ANNOTATIONS.unlisted]: "" };
  return summary;
}

/** A board's record and a secret's have nothing to show. */
export function summariseRetirement(retirement: Retirement): Retirement | undefined {
  const { keyFingerprint, nodeName } = retirement.spec;
  if ((keyFingerprint ?? nodeName) === undefined) return undefined;
  return only(retirement, { metadata: IDENTITY, spec: { host: true, ...RETIRED } });
}

/** Only a refused request is shown, and not by its name: whoever knows that can fetch it with the bootstrap credential. */
export function summariseRequest(request: JoinRequest): JoinRequest | undefined {
  const isRefused = findCondition(request, CONDITIONS.admitted)?.status === "False";
  if (!isRefused || request.status?.nodeName === undefined) return undefined;
  const renamed = { ...request, metadata: { ...request.metadata, name: request.metadata.uid ?? "" } };
  return only<JoinRequest>(renamed, {
    metadata: { ...IDENTITY, namespace: true },
    spec: { requester: true },
    status: { nodeName: true, address: true, keyFingerprint: true, tpm: true, conditions: CONDITION },
  });
}

/** A kubelet writes its own Node, and must not be able to fill the part that its neighbours are in. */
const NODE_LIMITS = { entries: 16, characters: 253 };

/** A Node's UUID may spell its serial, and so may a label that a discovery tool has set. */
export function summariseNode({ metadata, spec, status }: Node): Node {
  const short = (text: string) => text.slice(0, NODE_LIMITS.characters);
  const roles = Object.keys(metadata.labels ?? {}).filter((key) => key.startsWith("node-role.kubernetes.io/"));
  const labels = Object.fromEntries(roles.slice(0, NODE_LIMITS.entries).map((key) => [key, ""]));
  const taints = spec?.taints?.filter(({ key }) => key.startsWith(`${GROUP}/`) || key === OUT_OF_SERVICE);
  const ready = status?.conditions?.find(({ type }) => type === "Ready");
  return {
    metadata: { ...only(metadata, IDENTITY), labels },
    spec: {
      unschedulable: spec?.unschedulable,
      taints: taints?.slice(0, NODE_LIMITS.entries).map(({ key, effect }) => ({ key, effect })),
    },
    status: {
      addresses: status?.addresses
        ?.slice(0, NODE_LIMITS.entries)
        .map(({ type, address }) => ({ type: short(type), address: short(address) })),
      conditions: ready && [
        { type: "Ready", status: short(ready.status), lastTransitionTime: ready.lastTransitionTime },
      ],
    },
  };
}
