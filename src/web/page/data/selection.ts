/** Which rows the Racks screen shows, and in what order and groups. */
import { LABELS } from "../../../api/names.ts";
import type { Claim, Row } from "../../view/model.ts";

export interface Filters {
  readonly search: string;
  readonly states: readonly string[];
  /** Each is `key=value`, and all must hold. */
  readonly labels: readonly string[];
  readonly troubledOnly: boolean;
}

export function filtersIn(query: URLSearchParams): Filters {
  const [states, labels] = [query.getAll("state"), query.getAll("label")];
  return { search: query.get("q") ?? "", states, labels, troubledOnly: query.has("attention") };
}

export function groupingIn(query: URLSearchParams): string {
  return query.get("group") ?? LABELS.rack;
}

export function labelOf({ labels }: Row, key: string): string | undefined {
  return Object.hasOwn(labels, key) ? labels[key] : undefined;
}

/** A MAC address is found however its digits are grouped. */
const digitsOf = (mac: string) => mac.replace(/[-:.]/g, "");

const texts = new WeakMap<Row, string>();

function textOf(row: Row): string {
  const { name, nodeName = "", serials, addresses, macs } = row;
  const text = texts.get(row) ?? [name, nodeName, ...serials, ...addresses, ...macs].join(" ").toLowerCase();
  texts.set(row, text);
  return text;
}

/** A host that only asks has its serial and MAC addresses in its request, and not in a Host. */
export function withClaimed(rows: readonly Row[], claims: readonly Claim[]): readonly Row[] {
  const byName = new Map(claims.map(({ name, claimants }) => [name, claimants]));
  return rows.map((row) => {
    const claimants = row.state === "Unlisted" ? byName.get(row.name) : undefined;
    if (claimants === undefined) return row;
    const serials = [...new Set(claimants.flatMap(({ serial }) => serial ?? []))];
    return { ...row, serials, macs: claimants.flatMap(({ macs }) => macs) };
  });
}

export function matching(rows: readonly Row[], { search, states, labels, troubledOnly }: Filters): Row[] {
  const text = search.trim().toLowerCase();
  const isIpv4 = /^\d{1,3}\.[\d.]*$/.test(text);
  const digits = !isIpv4 && /^[0-9a-f]{4,12}$/.test(digitsOf(text)) && digitsOf(text);
  const pairs = labels.map((label) => label.split("="));
  const isFound = (row: Row) =>
    textOf(row).includes(text) || (digits && row.macs.some((mac) => digitsOf(mac).includes(digits)));
  return rows.filter(
    (row) =>
      (states.length === 0 || states.includes(row.state)) &&
      (!troubledOnly || row.trouble !== undefined || row.state === "Unlisted") &&
      pairs.every(([key = "", value]) => labelOf(row, key) === value) &&
      (text === "" || isFound(row)),
  );
}

export const { compare } = new Intl.Collator("en", { numeric: true });

/** Rows that lack the value come last either way, and equal ones stay in the order of their names. */
export function sorted(rows: readonly Row[], valueOf: (row: Row) => string | undefined, isDescending: boolean): Row[] {
  return rows
    .map((row) => ({ row, value: valueOf(row) }))
    .toSorted(({ value: a }, { value: b }) =>
      a === undefined || b === undefined
        ? Number(a === undefined) - Number(b === undefined)
        : compare(a, b) * (isDescending ? -1 : 1),
    )
    .map(({ row }) => row);
}

export interface Group {
  readonly id: string;
  readonly title: string;
  /** Unset for the hosts that lack the label. */
  readonly value: string | undefined;
  readonly rows: readonly Row[];
}

export function nameOfLabel(key: string): string {
  return { [LABELS.rack]: "Rack", [LABELS.chassis]: "Chassis" }[key] ?? key;
}

export function grouped(rows: readonly Row[], key: string): Group[] {
  const [byValue, bare, unlisted] = [new Map<string, Row[]>(), [] as Row[], [] as Row[]];
  for (const row of rows) {
    const value = labelOf(row, key);
    if (value === undefined) (row.state === "Unlisted" ? unlisted : bare).push(row);
    else if (!byValue.get(value)?.push(row)) byValue.set(value, [row]);
  }
  const named = [...byValue].toSorted(([a], [b]) => compare(a, b));
  return [
    ...named.map(([value, members]) => ({ id: `=${value}`, title: value || '""', value, rows: members })),
    { id: "bare", title: key === LABELS.rack ? "No rack" : "Without this label", value: undefined, rows: bare },
    { id: "unlisted", title: "Not listed", value: undefined, rows: unlisted },
  ].filter((group) => group.rows.length > 0);
}
