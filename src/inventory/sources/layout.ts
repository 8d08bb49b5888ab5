/** Which of a record's fields give which column. Records with the same fields share one layout. */
import type { Mapping } from "../../text/yaml.ts";
import { bareWord, type Column, headingsByColumn } from "./columns.ts";
import { stepsIn } from "./paths.ts";
import { type Source, SOURCES } from "./sources.ts";

/** From `--column`: the heading or path that gives a column. An empty one leaves the column out. */
export type ChosenColumns = ReadonlyMap<Column, string>;

export interface Origin {
  readonly paths: readonly (readonly string[])[];
  /** Nothing says which of the paths is the right one, so their values must agree. */
  readonly mustAgree: boolean;
}

export interface Layout {
  readonly source: Source | undefined;
  readonly origins: ReadonlyMap<Column, Origin>;
  /** The paths that say whether the record is a server's. */
  readonly typePaths: Origin["paths"];
  readonly ignored: readonly string[];
}

export function sourceOf(fields: Mapping): Source | undefined {
  const present = new Set(Object.keys(fields).map(bareWord));
  const shows = (sign: string) =>
    sign.startsWith("kind=") ? fields["kind"] === sign.slice("kind=".length) : present.has(bareWord(sign));
  return SOURCES.find(({ signs }) => signs.some((all) => all.every(shows)));
}

export function layoutOf(fields: Mapping, chosen: ChosenColumns): Layout {
  const source = sourceOf(fields);
  const find = (paths: readonly string[] = []) => paths.map((path) => stepsIn(fields, path)).filter((steps) => !!steps);
  const origins = new Map<Column, Origin>();
  const taken = new Set(find([...chosen.values()].filter(Boolean)).map((steps) => steps.join(".")));
  const free = Object.keys(fields).filter((heading) => heading !== "" && !taken.has(heading));
  if (source === undefined || source.isOpen) {
    for (const [column, headings] of headingsByColumn(free)) {
      origins.set(column, { paths: headings.map((heading) => [heading]), mustAgree: true });
    }
  }
  for (const [column, paths] of Object.entries(source?.columns ?? {}) as [Column, string[]][]) {
    if (find(paths).length > 0) origins.set(column, { paths: find(paths), mustAgree: false });
  }
  // Another tool's addresses may be stale, or a guest's.
  if (source !== undefined) origins.delete("addresses");
  for (const [column, path] of chosen) origins.set(column, { paths: path ? find([path]) : [], mustAgree: false });

  const used = new Set([...origins.values()].flatMap(({ paths }) => paths.map(([first]) => first)));
  return { source, origins, typePaths: find(source?.type?.fields), ignored: free.filter((each) => !used.has(each)) };
}
