import type { Row, Sections, Update } from "../../view/model.ts";

export interface Known extends Partial<Sections> {
  /** Unset while the fleet is unknown. */
  readonly rows?: readonly Row[] | undefined;
}

/** What has not changed stays the same object, so that only the rest is drawn again. */
export function updated<T extends Known>(known: T, { sections, rows, names }: Update): T {
  const changed = Object.entries(sections).map(([name, section]) => [name, section ?? undefined]);
  const next: T = { ...known, ...Object.fromEntries(changed) };
  if (names === null) return { ...next, rows: undefined };
  if (names === undefined && rows.length === 0) return next;
  const byName = new Map([...(known.rows ?? []), ...rows].map((row) => [row.name, row]));
  return { ...next, rows: (names ?? [...byName.keys()]).flatMap((name) => byName.get(name) ?? []) };
}
