import type { Metadata } from "../../api/objects.ts";

/** One object to create in the cluster. */
export interface Manifest {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: Metadata;
  readonly [field: string]: unknown;
}

export const MANAGED_BY = { key: "app.kubernetes.io/managed-by", value: "rollcall-cli" } as const;

/** Selects what `render` or `install` made, and so what an upgrade may prune. */
export const OWNED_SELECTOR = `${MANAGED_BY.key}=${MANAGED_BY.value}`;

export function owned(manifest: Manifest): Manifest {
  const labels = { ...manifest.metadata.labels, [MANAGED_BY.key]: MANAGED_BY.value };
  return { ...manifest, metadata: { ...manifest.metadata, labels } };
}

export function isOwned({ metadata }: Pick<Manifest, "metadata">): boolean {
  return metadata.labels?.[MANAGED_BY.key] === MANAGED_BY.value;
}

/** Such as "Role rollcall/rollcall-join". No two objects of an installation share it. */
export function titleOf({ kind, metadata: { namespace, name } }: Manifest): string {
  return `${kind} ${namespace === undefined ? "" : `${namespace}/`}${name}`;
}
