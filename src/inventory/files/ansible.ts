/** Ansible's inventories: YAML, what `ansible-inventory --list` prints, and the groups that the INI reader gives. */
import { InputError } from "../../api/input-error.ts";
import { dig, isMapping, type Mapping } from "../../text/yaml.ts";
import { type Listing, MAX_CELLS, MAX_RECORDS, tooMany } from "./listing.ts";

interface Group {
  readonly name: string;
  readonly variables: Mapping[];
  readonly parents: Set<Group>;
}

interface Member {
  readonly variables: Mapping[];
  readonly groups: Set<Group>;
}

const RANGE = /\[(?:(\d*):(\d+)|([a-z]):([a-z]))(?::([1-9]\d*))?\]/i;
const MAX_GROUP_DEPTH = 100;

export function isAnsible(document: unknown): document is Mapping {
  if (!isMapping(document) || "kind" in document) return false;
  const isGroup = (value: unknown) => isMapping(dig(value, "hosts")) || dig(value, "children") !== undefined;
  return "_meta" in document || isMapping(document["hosts"]) || Object.values(document).some(isGroup);
}

/** Each host once, with its groups' variables and then its own. */
export function ansibleListing(document: Mapping, file: string, container = "YAML"): Listing {
  const groups = new Map<string, Group>();
  const members = new Map<string, Member>();
  let room = MAX_CELLS;
  const spend = (values: number) => {
    room -= values;
    if (room < 0) throw tooMany(file, MAX_CELLS, "values, once its ranges and groups are expanded");
  };

  function addGroup(name: string, body: unknown, parent?: Group): Group {
    const group: Group = groups.get(name) ?? { name, variables: [], parents: new Set() };
    groups.set(name, group);
    if (parent !== undefined) group.parents.add(parent);
    const variables = dig(body, "vars");
    if (isMapping(variables)) group.variables.push(variables);
    for (const [pattern, own] of entriesOf(Array.isArray(body) ? body : dig(body, "hosts"))) {
      for (const host of expanded(pattern.replace(/^([^:]*|.*\][^:]*):\d+$/, "$1"))) {
        spend(1);
        const member: Member = members.get(host) ?? { variables: [], groups: new Set() };
        if (members.set(host, member).size > MAX_RECORDS) throw tooMany(file, MAX_RECORDS, "entries");
        member.groups.add(group);
        if (isMapping(own)) member.variables.push(own);
      }
    }
    for (const [child, its] of entriesOf(dig(body, "children"))) addGroup(child, its, group);
    return group;
  }
  const { _meta: meta, ...top } = isMapping(document["hosts"])
    ? { all: document }
    : (document as Record<string, unknown>);
  const all = addGroup("all", { hosts: dig(meta, "hostvars") });
  for (const [name, body] of Object.entries(top)) addGroup(name, body);

  const depthOf = depthsBelow(all, file);
  const records = [...members].map(([host, { variables, groups: own }]) => {
    // A Set's iteration takes in what is added on the way, so this finds every ancestor.
    const reached = new Set([all, ...own]);
    for (const { parents } of reached) for (const parent of parents) reached.add(parent);
    const lowestFirst = [...reached].toSorted((a, b) => depthOf(a) - depthOf(b) || (a.name < b.name ? -1 : 1));
    const pairs = [...lowestFirst.flatMap((group) => group.variables), ...variables].flatMap(Object.entries);
    spend(reached.size + pairs.length);
    return { place: `host ${host}`, fields: { ...Object.fromEntries(pairs), inventory_hostname: host } };
  });
  return { container, records, skipped: [] };
}

/** A list holds names, or mappings from names to their variables. */
function entriesOf(value: unknown): [string, unknown][] {
  if (Array.isArray(value)) return value.flatMap(entriesOf);
  if (isMapping(value)) return Object.entries(value);
  return typeof value === "string" || typeof value === "number" ? [[String(value), undefined]] : [];
}

function depthsBelow(all: Group, file: string): (group: Group) => number {
  const depths = new Map([[all, 0]]);
  function depthOf(group: Group, steps = 0): number {
    if (steps > MAX_GROUP_DEPTH) throw new InputError(`${file}: the group "${group.name}" is among its own children`);
    const depth =
      depths.get(group) ??
      1 + [...group.parents].reduce((most, parent) => Math.max(most, depthOf(parent, steps + 1)), 0);
    depths.set(group, depth);
    return depth;
  }
  return depthOf;
}

/** `w[01:03]` is w01, w02 and w03, and `r[a:e:2]` is ra, rc and re. */
function* expanded(pattern: string): Generator<string> {
  const range = pattern.length > 253 ? null : RANGE.exec(pattern);
  const [whole = "", from = "", to, fromLetter = "", toLetter = "", step = "1"] = range ?? [];
  const [first, last] = to ? [Number(from), Number(to)] : [fromLetter.charCodeAt(0), toLetter.charCodeAt(0)];
  // A range that runs backwards stays in the name, which is then refused.
  if (range === null || first > last || !Number.isSafeInteger(last)) return yield pattern;
  for (let at = first; at <= last; at += Number(step)) {
    const text = to ? String(at).padStart(from.length, "0") : String.fromCharCode(at);
    yield* expanded(pattern.replace(whole, text));
  }
}
