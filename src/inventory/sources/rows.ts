/** From records to rows, whose cells are under an inventory's own columns, with an account of how. */
import { firstLabel } from "../../net/dns-name.ts";
import { type Mapping, scalarText } from "../../text/yaml.ts";
import type { FileRecord } from "../files/listing.ts";
import { bareWord, type Column } from "./columns.ts";
import { type ChosenColumns, type Layout, layoutOf } from "./layout.ts";
import { isEmpty, valueAt } from "./paths.ts";

/** One host as the file gives it. A cell is text in CSV, and may be a list or a mapping in YAML. */
export interface Row {
  readonly place: string;
  readonly cells: Partial<Record<Column, unknown>>;
  /** What is wrong with the row's shape. */
  readonly problems?: readonly string[];
  /**
   * Who wrote the cells, if not a person. A `tool` passes on whatever firmware says. A `backup` has the form that
   * `export` writes in CSV, and may have been edited. A `cluster`'s are just as its API server holds them.
   */
  readonly author?: "tool" | "backup" | "cluster" | undefined;
}

/** Turns records into rows, and remembers what it made of them. */
export class RowReader {
  readonly sources = new Set<string>();
  /** The headings and paths that gave each column a value. */
  readonly columns = new Map<Column, Set<string>>();
  readonly ignored = new Set<string>();
  readonly skipped: string[] = [];
  readonly #chosen: ChosenColumns;
  readonly #layouts = new Map<string, Layout>();
  readonly #ambiguous = new Set<Column>();

  constructor(chosen: ChosenColumns) {
    this.#chosen = chosen;
  }

  /** Gives nothing for a record that is skipped. */
  read({ place, fields, problem }: FileRecord): Row | undefined {
    if (problem !== undefined) return { place, cells: {}, problems: [problem] };
    const { source, origins, typePaths } = this.#layoutOf(fields);
    const cells: Row["cells"] = {};
    const problems: string[] = [];
    for (const [column, { paths, mustAgree }] of origins) {
      const given = valuesAt(fields, paths).filter(
        ({ value }) => column !== "name" || !source?.noName?.test(scalarText(value) ?? ""),
      );
      // A node accepts its Host's name under any domain, so of "w01" and "w01.example.com" the first is the safe one.
      const [first, ...others] = mustAgree ? given.toSorted((a, b) => textOf(a).length - textOf(b).length) : given;
      if (first === undefined) continue;
      cells[column] = first.value;
      this.columns.set(column, (this.columns.get(column) ?? new Set()).add(first.path));
      const other = mustAgree ? others.find((each) => !agrees(column, textOf(first), textOf(each))) : undefined;
      if (other === undefined || this.#ambiguous.has(column)) continue;
      this.#ambiguous.add(column);
      const both = given.filter((each) => each === first || each === other).map(({ path }) => `"${path}"`);
      problems.push(
        `${both.join(" and ")} both give the ${column}, and differ: choose one with --column ${column}=HEADING`,
      );
    }
    const reason = source && whySkipped(source, valuesAt(fields, typePaths), cells);
    if (reason !== undefined) {
      const known = scalarText(cells.name ?? cells.serial);
      this.skipped.push(`${place}${known && !place.endsWith(known) ? ` (${known})` : ""}, ${reason}`);
      return undefined;
    }
    const author = origins.has("rollcallState") ? "backup" : source && !source.isOpen ? "tool" : undefined;
    return { place, cells, problems, author };
  }

  #layoutOf(fields: Mapping): Layout {
    const signature = [scalarText(fields["kind"]), ...Object.keys(fields)].join("\n");
    const known = this.#layouts.get(signature);
    if (known !== undefined) return known;
    const layout = layoutOf(fields, this.#chosen);
    this.#layouts.set(signature, layout);
    if (layout.source) this.sources.add(layout.source.title);
    for (const heading of layout.ignored) this.ignored.add(heading);
    return layout;
  }
}

interface Found {
  readonly path: string;
  readonly value: unknown;
}

function valuesAt(fields: Mapping, paths: readonly (readonly string[])[]): Found[] {
  const found = paths.map((steps) => ({ path: steps.join("."), value: valueAt(fields, steps) }));
  // Where "rack.name" is empty, "rack" is the mapping that holds it, and not another value.
  const isParent = ({ path, value }: Found) =>
    typeof value === "object" && found.some((other) => other.path.startsWith(`${path}.`));
  return found.filter((each) => !isEmpty(each.value) && !isParent(each));
}

function textOf({ value }: Found): string {
  return scalarText(value)?.toLowerCase() ?? JSON.stringify(value);
}

function agrees(column: Column, shorter: string, longer: string): boolean {
  if (shorter === longer) return true;
  if (column === "name") return shorter === firstLabel(longer) || `${shorter}.` === longer;
  return (column === "mac" || column === "uuid") && bareWord(shorter) === bareWord(longer);
}

function whySkipped(
  { type, isOpen }: NonNullable<Layout["source"]>,
  [found]: Found[],
  cells: Row["cells"],
): string | undefined {
  const text = scalarText(found?.value);
  if (type && text !== undefined && ("is" in type ? !type.is.test(text) : type.isNot.test(text))) {
    return `which is not a server: its ${found?.path} is ${text}`;
  }
  // A tool lists hardware before it has a name, and its export is not meant to be edited.
  return cells.name === undefined && !isOpen ? "which has no host name yet" : undefined;
}
