import {
  DEFAULT_SCALAR_STYLE_RULES,
  defineScalarTag,
  dump,
  DUMP_SCHEMA,
  FAILSAFE_SCHEMA,
  loadAll,
  mergeTag,
  NOT_RESOLVED,
  nullCoreTag,
  SCALAR_STYLE,
  type ScalarStyleRule,
  YAMLException,
} from "js-yaml";
import { InputError } from "../api/input-error.ts";
import { refuseAliasBomb, refuseTooManyValues } from "./limits.ts";

/** Enough for each host of the longest inventory to take its defaults from an anchor. */
const MAX_MERGED_KEYS = 500_000;
const MAX_REREAD_LENGTH = 8 * 1024 * 1024;
const DEEP_INDENT = " ".repeat(32);

function plainScalars(pattern: RegExp, convert: (text: string) => unknown): ReturnType<typeof defineScalarTag> {
  const resolve = (text: string) => (pattern.test(text) ? convert(text) : NOT_RESOLVED);
  return defineScalarTag("!plain", { implicit: true, resolve, identify: () => false });
}

// Kubernetes reads YAML 1.1 with Go, which takes "no", 0123 and even 0O17 for something other than text.
const WRITING = DUMP_SCHEMA.withTags(plainScalars(/^[-+.]*\d[-+.\w]*$/, Number));

// Only what String() gives back unchanged stops being text, so a serial such as 00123 or 12E4 survives.
const READING = FAILSAFE_SCHEMA.withTags(
  nullCoreTag,
  mergeTag,
  // Ansible's. What is encrypted reads as a template, which no reader takes for a value.
  defineScalarTag("!vault", { resolve: () => "{{ vault }}", identify: () => false }),
  defineScalarTag("!unsafe", { resolve: (text) => text, identify: () => false }),
  plainScalars(/^(true|false|0|-?[1-9]\d{0,14}|-?(0|[1-9]\d{0,7})\.\d{0,5}[1-9])$/, JSON.parse),
);

/** What a terminal must not be sent. Written as escapes, these characters survive being printed. */
const INVISIBLE = /(?!\n)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

const STYLE_RULES: readonly ScalarStyleRule[] = [
  (layout) => {
    if (layout.node.value.search(INVISIBLE) !== -1) layout.style = SCALAR_STYLE.DOUBLE_QUOTED;
  },
  ...Object.values(DEFAULT_SCALAR_STYLE_RULES),
];

export function yamlText(data: unknown): string {
  const layout = { lineWidth: -1, quoteStyle: "double", scalarStyleRules: STYLE_RULES } as const;
  const text = dump(data, { schema: WRITING, noRefs: true, skipInvalid: true, ...layout });
  return text.replace(INVISIBLE, (character) => `\\U${hex(character.codePointAt(0), 8)}`);
}

export function jsonText(data: unknown, indent = 2): string {
  const escaped = (character: string) => character.replace(/[^]/g, (unit) => `\\u${hex(unit.charCodeAt(0), 4)}`);
  return JSON.stringify(data, undefined, indent).replace(INVISIBLE, escaped);
}

function hex(code = 0, digits: number): string {
  return code.toString(16).padStart(digits, "0");
}

/** The documents of a file, without the empty ones. An error never quotes the file, which may hold a pull secret. */
export function yamlDocuments(text: string, file: string): unknown[] {
  refuseTooManyValues(text, file);
  try {
    const documents = loadAsGoDoes(text);
    refuseAliasBomb(documents, text, file);
    return documents.filter((document) => document !== null && document !== undefined);
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const hint = text.includes("\u00a0") ? "; the file has no-break spaces, which YAML does not take for spaces" : "";
    // A password that starts with "*" or "!" is taken for an alias or a tag, which the parser names.
    const reason = error.reason.replace(/(?<=\b(alias|tag|handle|characters:)) [^a-z].*/s, "");
    throw new InputError(
      `${file} is not valid ${/\.json$/i.test(file) ? "JSON" : "YAML"}: line ${(error.mark?.line ?? 0) + 1}: ${reason}${hint}`,
    );
  }
}

/**
 * Go's YAML lets quoted text and brackets go on at any indentation, and pull secrets are often pasted so. Spaces at the
 * start of such a line mean nothing, so each line that the parser objects to is indented and the file is read again.
 */
function loadAsGoDoes(text: string): unknown[] {
  for (let source = text, reread = 0; ; reread += source.length) {
    try {
      return loadAll(source, { schema: READING, maxTotalMergeKeys: MAX_MERGED_KEYS });
    } catch (error) {
      const mark = error instanceof YAMLException && error.reason === "deficient indentation" ? error.mark : undefined;
      if (mark === undefined || mark.position >= source.length || reread > MAX_REREAD_LENGTH) throw error;
      const lineStart = mark.position - mark.column;
      source = source.slice(0, lineStart) + DEEP_INDENT + source.slice(lineStart);
    }
  }
}

export type Mapping = Readonly<Record<string, unknown>>;

export function isMapping(value: unknown): value is Mapping {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The value under these keys, if every step to it is a mapping. As for Go's decoder, letter case does not matter. */
export function dig(value: unknown, ...keys: readonly string[]): unknown {
  return keys.reduce((parent, key) => (isMapping(parent) ? fieldOf(parent, key) : undefined), value) ?? undefined;
}

function fieldOf(mapping: Mapping, key: string): unknown {
  if (key in mapping) return mapping[key];
  const folded = key.toLowerCase();
  return mapping[Object.keys(mapping).find((each) => each.toLowerCase() === folded) ?? key];
}

/** A scalar as it was written. */
export function scalarText(value: unknown): string | undefined {
  const isScalar = typeof value === "string" || typeof value === "number" || typeof value === "boolean";
  return isScalar ? String(value) : undefined;
}
