/** YAML or JSON: Host objects, alone or in a List, or mappings with the columns as keys, bare or under `hosts`. */
import { Match, Pin } from "../api/host.ts";
import { InputError } from "../api/input-error.ts";
import { API_VERSION } from "../api/names.ts";
import { dig, isMapping, type Mapping, yamlDocuments } from "../text/yaml.ts";
import {
  bareWord,
  columnOf,
  MAX_INVENTORY_HOSTS,
  repeatedColumns,
  type Row,
  type Table,
  tooManyHosts,
} from "./columns.ts";
import { isBackedUpKind, whyDamaged } from "./objects.ts";
import { DECISIONS, unlessEmpty } from "./state.ts";

const SPEC_FIELDS = new Set<string>(["match", "role", "nodeLabels", "taints", ...DECISIONS]);

export function readYaml(bytes: Buffer, file: string): Table {
  const ignored = new Set<string>();
  const text = new TextDecoder().decode(bytes);
  const documents = yamlDocuments(text, file);
  if (documents.length === 0) throw new InputError(`${file} is empty`);
  const entries = documents.flatMap((document) => entriesOf(document, file));
  const isObject = (entry: unknown): entry is Mapping => isMapping(entry) && isBackedUpKind(entry);
  const objects = entries.filter(isObject);
  if (entries.length - objects.length > MAX_INVENTORY_HOSTS) throw tooManyHosts(file);
  const isExport = documents.every((document) => dig(document, "kind") === "List") ? "exact" : undefined;
  const rows = entries.flatMap((entry, index): Row | [] => {
    const place = `entry ${index + 1}`;
    if (isObject(entry)) {
      const problem = whyDamaged(entry);
      return problem === undefined ? [] : { place, cells: {}, problems: [problem] };
    }
    if (!isMapping(entry)) return { place, cells: {}, problems: ['must be a mapping, such as "name: w07"'] };
    if ("metadata" in entry || "kind" in entry) return { place, isExport, ...hostRow(entry) };
    const cells: Row["cells"] = {};
    for (const [key, value] of Object.entries(entry)) {
      const column = columnOf(key);
      if (column === undefined) ignored.add(key);
      else cells[column] = value;
    }
    return { place, cells, problems: repeatedColumns(Object.keys(entry)) };
  });
  return { rows, objects, ignored: [...ignored] };
}

function entriesOf(document: unknown, file: string): unknown[] {
  if (Array.isArray(document)) return document;
  if (!isMapping(document)) throw new InputError(`${file} holds no list of hosts: if it is CSV, name it *.csv`);
  const key = Object.keys(document).find((each) => ["hosts", "items"].includes(bareWord(each)));
  if (key === undefined) return [document];
  const list = document[key] ?? [];
  if (!Array.isArray(list)) throw new InputError(`${file}: "${key}" must be a list, such as "- name: w07"`);
  return list;
}

function hostRow(host: Mapping): Omit<Row, "place"> {
  const { apiVersion, kind, metadata, spec, status } = host;
  const match = dig(spec, "match");
  if (kind !== "Host" || apiVersion !== API_VERSION) {
    return { cells: { name: dig(metadata, "name") }, problems: [`must have kind Host and apiVersion ${API_VERSION}`] };
  }
  const pick = (from: unknown, keys: readonly string[]) => Object.fromEntries(keys.map((key) => [key, dig(from, key)]));
  const pin = dig(status, "keyFingerprint") === undefined ? undefined : pick(status, Object.keys(Pin.entries));
  const cells = {
    ...pick(match, Object.keys(Match.entries)),
    name: dig(metadata, "name"),
    role: dig(spec, "role"),
    labels: dig(spec, "nodeLabels"),
    taints: dig(spec, "taints"),
    hostLabels: dig(metadata, "labels"),
    hostAnnotations: dig(metadata, "annotations"),
    rollcallState: unlessEmpty({ ...pick(spec, DECISIONS), pin }) ?? (status ? {} : undefined),
  };
  const problems = [
    ...strayFields("", host, (key) => ["apiVersion", "kind", "metadata", "spec", "status"].includes(key)),
    ...strayFields("spec.", spec, (key) => SPEC_FIELDS.has(key)),
    ...strayFields("spec.match.", match, (key) => Object.hasOwn(Match.entries, key)),
  ];
  return { cells, problems };
}

/** The API server would drop a misspelt field, and with it a part of the host's identity. */
function strayFields(prefix: string, value: unknown, isKnown: (key: string) => boolean): string[] {
  if (value === undefined || value === null) return [];
  if (!isMapping(value)) return [`${prefix.slice(0, -1)} must be a mapping`];
  return Object.keys(value).flatMap((key) => (isKnown(key) ? [] : [`${prefix}${key} is not a field of a Host`]));
}
