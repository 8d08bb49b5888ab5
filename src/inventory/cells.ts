/** Reads each kind of cell. A reader throws a BadCell that says what the cell should be. */
import * as v from "valibot";
import { CredentialsName, parseCertificateFingerprint } from "../api/bmc.ts";
import { MAX_LISTED_ADDRESSES } from "../api/claims.ts";
import { LabelKey, LabelValue, Taint, TaintKey } from "../api/fields.ts";
import { MAX_SERIAL_LENGTH, parseSerial, parseUuid } from "../api/hardware.ts";
import { Match } from "../api/host.ts";
import { type HostRole, parseRole, ROLE_FORMS } from "../api/role.ts";
import { isUsableHostName } from "../host/names.ts";
import { parseAddress } from "../net/address.ts";
import { parseBmcAddress } from "../net/bmc-address.ts";
import { parseDnsName } from "../net/dns-name.ts";
import { parseMac } from "../net/mac.ts";
import { isMapping, scalarText } from "../text/yaml.ts";
import { isErrorValue, trimmed } from "./files/cell-text.ts";
import { bareWord } from "./sources/columns.ts";
import { State } from "./state.ts";

export class BadCell extends Error {}
export class Placeholder extends BadCell {}

const MAX_CELL_LENGTH = 32 * 1024;
const MAX_LABELS = 64;
const MAX_TAINTS = 32;
/** 1.23457E+11, 123456.0 and 1,234,567. */
const REWRITTEN_NUMBER = /^(\d([.,]\d+)?E\+\d+|\d+[.,]0+|\d{1,3}(,\d{3})+)$/i;

function refuse(text: string, fault: string, Kind = BadCell): never {
  throw new Kind(`"${text.length > 80 ? `${text.slice(0, 80)}…` : text}" ${fault}`);
}

function placeholder(text: string): never {
  refuse(text, "is a placeholder that many hosts share: leave the cell empty", Placeholder);
}

function textOf(cell: unknown): string {
  const text = scalarText(cell);
  if (text === undefined) throw new BadCell("must be one value, not a list or a mapping");
  if (text.length > MAX_CELL_LENGTH) refuse(text, "is too long");
  if (isErrorValue(text)) refuse(text, "is a spreadsheet's error value: correct the formula");
  if (text.includes("{{")) throw new BadCell("is a template or is encrypted: give the value itself");
  return trimmed(text);
}

function conforming(schema: v.GenericSchema<string>, text: string, expected?: string): string {
  const [issue] = v.safeParse(schema, text, { abortPipeEarly: true }).issues ?? [];
  if (issue === undefined) return text;
  return refuse(text, issue.type === "max_length" ? "is too long" : (expected ?? issue.message));
}

function name(cell: unknown): string {
  const text = textOf(cell);
  if (/^((sub|grand) ?)?totals?:?$/i.test(text)) refuse(text, "is a sum, not a host: delete the row");
  const parsed = parseDnsName(text) ?? refuse(text, "is not a DNS name: use letters, digits, '-' and '.'");
  if (parseAddress(parsed) !== undefined) refuse(text, "is an address, not a host name");
  return isUsableHostName(parsed) ? parsed : refuse(text, "is reserved by OpenShift: choose another name");
}

function serial(cell: unknown): string {
  if (/[\t\r\n]/.test(textOf(cell))) refuse(textOf(cell), "holds a line break or a tab: give one serial");
  const text = textOf(cell).replace(/\s+/g, " ");
  if (REWRITTEN_NUMBER.test(text)) {
    refuse(text, "is a number that a spreadsheet rewrote: format the column as text and enter it again");
  }
  if (text.length > MAX_SERIAL_LENGTH || /[^ -~]/.test(text)) {
    refuse(text, `must be at most ${MAX_SERIAL_LENGTH} plain ASCII characters`);
  }
  return parseSerial(text) ?? placeholder(text);
}

function uuid(cell: unknown): string {
  const text = textOf(cell);
  const isWellFormed = /^[0-9a-f]{32}$/.test(bareWord(text));
  return parseUuid(text) ?? (isWellFormed ? placeholder(text) : refuse(text, "is not a UUID"));
}

function mac(cell: unknown): string {
  const text = textOf(cell);
  // BSD tools and some switches drop the leading zero of each pair.
  const groups = text.replace(/^0x/i, "").split(/[-:]/);
  const padded = groups.map((group) => (groups.length === 6 && group.length === 1 ? `0${group}` : group)).join("");
  if (/^(0{12}|f{12})$/.test(bareWord(padded))) placeholder(text);
  return parseMac(padded) ?? refuse(text, "is not one MAC address, such as 52:54:00:ab:cd:07");
}

function tpm(cell: unknown): string {
  const text = textOf(cell);
  const digits = text.toLowerCase().replace(/^sha256:|[:\s]/g, "");
  const fault = 'is not a TPM\'s ID of 64 hexadecimal digits; "--column tpm=" ignores the column';
  return v.is(Match.entries.tpm, digits) ? digits : refuse(text, fault);
}

function role(cell: unknown): HostRole {
  const text = textOf(cell);
  const word = bareWord(text) === "master" ? "controlplane" : bareWord(text);
  return (
    parseRole(word) ??
    parseRole(text) ??
    refuse(text, `is not one of ${ROLE_FORMS}; "--column role=" ignores the column`)
  );
}

/** The items of a YAML list, or of text with commas, semicolons, bars or spaces between them. */
function itemsOf(cell: unknown): unknown[] {
  if (Array.isArray(cell)) return cell;
  // "a = b" is one item, and "a= b=c" is two.
  const tight = textOf(cell)
    .replace(/\s+/g, " ")
    .replace(/ ?([=:]) ?(?![^ ,;|]{0,317}=)| (?==)/g, "$1");
  return tight.split(/[ ,;|]/).filter(Boolean);
}

function addresses(cell: unknown): string[] {
  const items = Array.isArray(cell)
    ? cell.map(textOf)
    : textOf(cell)
        .split(/[\s,;]/)
        .filter(Boolean);
  if (items.length > MAX_LISTED_ADDRESSES) throw new BadCell(`holds more than ${MAX_LISTED_ADDRESSES} addresses`);
  return [
    ...new Set(items.map((text) => parseAddress(text) ?? refuse(text, "is not an IP address, such as 192.0.2.7"))),
  ];
}

function labels(cell: unknown): Record<string, string> {
  const pairs = isMapping(cell)
    ? Object.entries(cell).map(([key, value]) => [key, textOf(value ?? "")])
    : itemsOf(cell).map((item) => textOf(item).split(/=(.*)/s));
  const result = new Map<string, string>();
  for (const [key = "", value = ""] of pairs) {
    if (result.has(key) && result.get(key) !== value) refuse(key, "has two values");
    result.set(conforming(LabelKey, key), conforming(LabelValue, value));
  }
  if (result.size > MAX_LABELS) throw new BadCell(`holds more than ${MAX_LABELS} labels`);
  return Object.fromEntries(result);
}

function taint(item: unknown): v.InferOutput<typeof Taint> {
  const text = isMapping(item)
    ? `${textOf(item["key"] ?? "")}=${textOf(item["value"] ?? "")}:${textOf(item["effect"] ?? "")}`
    : textOf(item);
  const [, key = "", value, written = ""] = /^([^=:]*)(?:=([^:]*))?:(.*)$/.exec(text) ?? [];
  const effects = Taint.entries.effect.options;
  const effect =
    effects.find((each) => bareWord(each) === bareWord(written)) ??
    refuse(text, `must be key=value:effect, where the effect is one of ${effects.join(", ")}`);
  return { key: conforming(TaintKey, key), ...(value && { value: conforming(LabelValue, value) }), effect };
}

function taints(cell: unknown): v.InferOutput<typeof Taint>[] {
  const items = isMapping(cell) ? [cell] : itemsOf(cell);
  if (items.length > MAX_TAINTS) throw new BadCell(`holds more than ${MAX_TAINTS} taints`);
  const all = items.map(taint);
  const twice = all.find((a, index) => all.findIndex((b) => a.key === b.key && a.effect === b.effect) < index);
  return twice === undefined ? all : refuse(`${twice.key}:${twice.effect}`, "is given twice");
}

/** None of these three quotes its cell, where people put passwords. */
function bmc(cell: unknown): string | undefined {
  const parsed = parseBmcAddress(trimmed(scalarText(isMapping(cell) ? cell["address"] : cell) ?? ""));
  if (parsed.ok) return parsed.text;
  // An installer's host has a mapping here, and its BMC need not speak Redfish.
  if (isMapping(cell)) return undefined;
  throw new BadCell(`${parsed.fault}; "--column bmc=" ignores the column`);
}

function bmcCredentials(cell: unknown): string {
  const text = trimmed(scalarText(cell) ?? "");
  if (v.is(CredentialsName, text)) return text;
  throw new BadCell("must be the name of a Secret, and not a user or a password");
}

function bmcFingerprint(cell: unknown): string {
  const fingerprint = parseCertificateFingerprint(scalarText(cell) ?? "");
  if (fingerprint === undefined) throw new BadCell("is not a SHA-256 fingerprint");
  return fingerprint;
}

/** A cell that `export` writes as JSON. */
function structured<T>(schema: v.GenericSchema<T>): (cell: unknown) => T {
  const Json = v.pipe(v.string(), v.parseJson());
  return (cell) => {
    const value = typeof cell === "string" ? v.safeParse(Json, cell).output : cell;
    const [issue] = v.safeParse(schema, value, { abortEarly: true }).issues ?? [];
    if (issue !== undefined) throw new BadCell(`is damaged at ${v.getDotPath(issue) ?? "its start"}: ${issue.message}`);
    // The schema's output would drop the fields of a Machine's spec, which it does not list.
    return value as T;
  };
}

/** Unlike a label's, an annotation's prefix may have capitals. */
const AnnotationKey = v.pipe(v.string(), v.toLowerCase(), LabelKey);

/** A rack's name is free text, and becomes a label's value: "Hall 1 / Rack 7" is Hall-1-Rack-7. */
function location(cell: unknown): string {
  const text = textOf(cell);
  const value = text.replace(/[^\w.-]+(-[^\w.-]+)?/g, "-").replace(/^[-_.]+|(?<![-_.])[-_.]+$/g, "");
  return conforming(LabelValue, value || text);
}

export const CELL_READERS = {
  name,
  serial,
  uuid,
  mac,
  addresses,
  role,
  rack: location,
  chassis: location,
  labels,
  taints,
  bmc,
  bmcCredentials,
  bmcFingerprint,
  hostLabels: labels,
  hostAnnotations: structured(v.record(AnnotationKey, v.string())),
  keyFingerprint: (cell: unknown): string => conforming(Match.entries.keyFingerprint.wrapped, textOf(cell)),
  tpm,
  secretHash: (cell: unknown): string =>
    conforming(Match.entries.secretHash.wrapped, textOf(cell), 'must be "sha256:" and 64 hexadecimal digits'),
  rollcallState: structured(State),
};
