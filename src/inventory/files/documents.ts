/** YAML and JSON: finds the lists of hosts, wherever a tool has wrapped them. */
import { InputError } from "../../api/input-error.ts";
import { dig, isMapping, type Mapping, yamlDocuments } from "../../text/yaml.ts";
import { ansibleListing, isAnsible } from "./ansible.ts";
import { type FileRecord, identifiesHosts, type Listing, MAX_RECORDS, PART, type Request, tooMany } from "./listing.ts";

interface List {
  /** The keys that lead to it, with dots between. */
  readonly path: string;
  readonly items: readonly unknown[];
}

/** The keys under which people and APIs usually put a list of hosts. */
const HOST_LISTS =
  /(^|\.)(hosts|servers|nodes|machines|devices|device_list|masters|workers)$|^(items|results?|records|members|value)$/i;
const NEXT_PAGE = [["next"], ["nextPageUri"], ["@odata.nextLink"], ["metadata", "continue"]];
const MAX_DEPTH = 3;

export function readDocuments(text: string, request: Request): Listing {
  const { file, sheets } = request;
  const documents = yamlDocuments(text, file);
  const [first] = documents;
  if (first === undefined) throw new InputError(`${file} is empty`);
  if (documents.length === 1 && isAnsible(first)) return ansibleListing(first, file);

  const records: FileRecord[] = [];
  const skipped: string[] = [];
  const found = new Set<string>();
  function add(item: unknown, isListItem = false): void {
    if (records.length === MAX_RECORDS) throw tooMany(file, MAX_RECORDS, "entries");
    const place = `entry ${records.length + 1}`;
    if (isMapping(item)) records.push({ place, fields: item, isListItem });
    else records.push({ place, fields: {}, problem: 'must be a mapping, such as "name: w07"' });
  }
  for (const document of documents) {
    if (Array.isArray(document)) for (const item of document) add(item);
    else if (!isMapping(document)) throw new InputError(`${file} holds no list of hosts: if it is CSV, name it *.csv`);
    else {
      const lists = hostLists(document, request, skipped);
      if (lists === undefined) add(document);
      for (const { path, items } of lists ?? []) {
        found.add(path);
        for (const item of items) add(item, document["kind"] === "List");
      }
    }
  }
  const absent = sheets.find((path) => !found.has(path));
  if (absent !== undefined) throw new InputError(`${file} has no list "${absent}"`);
  const isPartial = NEXT_PAGE.some((keys) => dig(documents.at(-1), ...keys));
  return { container: /^\s*[{[]/.test(text) ? "JSON" : "YAML", records, skipped, isPartial };
}

/** Gives nothing if the document is itself one record. */
function hostLists(document: Mapping, request: Request, skipped: string[]): List[] | undefined {
  const { file, sheets } = request;
  const all = listsIn(document, "", 1);
  if (sheets.length > 0) return all.filter(({ path }) => sheets.includes(path));
  const isHost = request.isHost(document);
  const known = all.filter(({ path }) => HOST_LISTS.test(path) && !(isHost && path !== "hosts" && path !== "items"));
  // A Kubernetes object's other lists are its own parts, such as links with names and MACs.
  if (known.length === 0 && (isHost || "kind" in document)) return undefined;

  const others = all.filter((list) => !known.includes(list));
  const some = (test: (fields: Mapping) => boolean) =>
    others.filter(({ items }) => items.some((item) => isMapping(item) && test(item)));
  const named = some(request.isHost);
  const likely = some((fields) => identifiesHosts(Object.keys(fields), request)).filter(({ path }) => !PART.test(path));
  const chosen = known.length > 0 ? [...known, ...likely] : named.filter(({ path }) => !PART.test(path));
  if (chosen.length > Math.max(known.length, 1)) {
    const paths = chosen.map(({ path }) => `"${path}"`).join(", ");
    throw new InputError(`${file} may list hosts under each of ${paths}: give --sheet for each one to read`);
  }
  for (const list of named) if (!chosen.includes(list)) skipped.push(`the list "${list.path}"`);
  return chosen.length > 0 ? chosen : undefined;
}

function listsIn(mapping: Mapping, prefix: string, depth: number): List[] {
  return Object.entries(mapping).flatMap(([key, value]): List[] => {
    const path = prefix + key;
    if (Array.isArray(value)) return [{ path, items: value }];
    if (value === null && /^(hosts|items)$/i.test(path)) return [{ path, items: [] }];
    return isMapping(value) && depth < MAX_DEPTH ? listsIn(value, `${path}.`, depth + 1) : [];
  });
}
