/** Turns whole pictures of the fleet into the updates that bring one browser from the last to the next. */
import type { Row, Sections, Update } from "./model.ts";

export interface Picture {
  readonly sections: Sections;
  /** Unset while the fleet is unknown. A row that has not changed is the same object as before. */
  readonly rows: readonly Row[] | undefined;
}

export function changesBetween(before: Picture | undefined, after: Picture, now: Date): Update {
  const names = new Set([...Object.keys(before?.sections ?? {}), ...Object.keys(after.sections)] as (keyof Sections)[]);
  const changed = [...names].filter(
    (name) => JSON.stringify(before?.sections[name]) !== JSON.stringify(after.sections[name]),
  );
  const sections = Object.fromEntries(changed.map((name) => [name, after.sections[name] ?? null]));
  const update = { now: now.toISOString(), sections, rows: [] };
  if (before !== undefined && before.rows === after.rows) return update;
  if (after.rows === undefined) return { ...update, names: null };

  const sent = new Set(before?.rows);
  const isSameOrder =
    before?.rows?.length === after.rows.length && after.rows.every(({ name }, at) => name === before.rows?.[at]?.name);
  return {
    ...update,
    rows: after.rows.filter((row) => !sent.has(row)),
    ...(!isSameOrder && { names: after.rows.map(({ name }) => name) }),
  };
}

export function isEmpty({ sections, rows, names }: Update): boolean {
  return Object.keys(sections).length === 0 && rows.length === 0 && names === undefined;
}
