/**
 * The API server accepts more than an inventory's cells do: a placeholder serial, a MAC in capitals, a Host named
 * `total`. A backup must bring such values back as they were, so it gives them exactly, and they skip the cell's checks.
 */
import * as v from "valibot";
import { Bmc } from "../api/bmc.ts";
import { ListedAddresses } from "../api/claims.ts";
import { LabelKey, Labels, LabelValue, Taints } from "../api/fields.ts";
import { Match } from "../api/host.ts";
import type { Taint } from "../api/objects.ts";

/** What the API server accepts for each column. */
export const Exact = v.partial(
  v.object({
    name: v.pipe(
      v.string(),
      v.maxLength(253),
      v.regex(/^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/),
    ),
    ...Match.entries,
    bmc: Bmc.entries.address,
    bmcCredentials: Bmc.entries.credentialsName,
    bmcFingerprint: Bmc.entries.certificateFingerprint,
    addresses: ListedAddresses,
    labels: Labels,
    taints: Taints,
    hostLabels: v.record(LabelKey, LabelValue),
  }),
);
export type Exact = v.InferOutput<typeof Exact>;

export function isExact(column: string, cell: unknown): boolean {
  return column in Exact.entries && v.is(Exact.entries[column as keyof Exact], cell);
}

/** A value as a CSV cell shows it. */
export function cellOf(value: Exact[keyof Exact] = ""): string {
  if (typeof value === "string") return value.replace(/[^ -~]/g, "?").trim();
  const itemText = (item: string | Taint) =>
    typeof item === "string" ? cellOf(item) : `${item.key}${item.value ? `=${item.value}` : ""}:${item.effect}`;
  return (Array.isArray(value) ? value.map(itemText) : Object.entries(value).map((pair) => pair.join("="))).join(",");
}
