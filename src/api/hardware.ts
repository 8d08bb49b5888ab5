/** What a host says it is built from. These are claims: nothing proves them. */
export interface Hardware {
  readonly serial?: string | undefined;
  readonly uuid?: string | undefined;
  /** The permanent addresses of its physical links. */
  readonly macs: readonly string[];
}

export type Board = Pick<Hardware, "serial" | "uuid">;

/** The words from which firmware's templates are made, such as "To be filled by O.E.M.". A real serial is not prose. */
const TEMPLATE_WORD = [
  "to|be|by|filled|fill|defined|define|oem|odm|tbd|default|string|type[123]",
  "system|sys|chassis|base|main|mother|board|product|module|serial|sernum|number|numb|num|no",
  "not|un(?!know)|specified|applicable|available|present|provided|settable|set|supported|support|cpu",
  "none|null|nil|na|unknown|unknow|empty|invalid|cutout",
].join("|");

/** What firmware reports when the vendor filled in nothing, with all but letters and digits taken out. */
const PLACEHOLDER_SERIALS = [
  new RegExp(`^(${TEMPLATE_WORD})+(00+)?$`),
  /^(none|sernum|oemdefine|(system|chassis|board)serialnumber)0*\d$/,
  /^(mb|nb|bsn|ssn|csn|sys)?0?1234567(8|89|890+|89ab|89abc|89abcdef|890123456789|8901234567|890123456789ab)?$/,
  /^(0?987654321|9876543210|0x0+|0xf+|0*|f+|x+)$/,
];

const PLACEHOLDER_UUIDS = new Set([
  "00020003-0004-0005-0006-000700080009",
  "03000200-0400-0500-0006-000700080009",
  "12345678-1234-5678-9012-123456789012",
  "12345678-1234-5678-90ab-cddeefaabbcc",
  // Dell derives the UUID from the service tag; these are for a tag of spaces and of zeros.
  "4c4c4544-0000-2010-8020-80c04f202020",
  "4c4c4544-0000-0010-8000-80c04f000000",
]);

export const MAX_SERIAL_LENGTH = 128;

/** Firmware fills a field up with NUL or 0xFF. Decoders turn the latter into ÿ or U+FFFD, and dmidecode into dots. */
const PADDING = " .\0\u00ff\ufffd";

/** Gives the serial in the form in which serials are compared, or nothing for a placeholder. */
export function parseSerial(text: string): string | undefined {
  const serial = withoutPadding(text.replace(/\s+/g, " ")).toUpperCase();
  if (serial.length > MAX_SERIAL_LENGTH || !/^[ -~]+$/.test(serial)) return undefined;
  const bare = serial.toLowerCase().replace(/[^a-z0-9]/g, "");
  return PLACEHOLDER_SERIALS.some((placeholder) => placeholder.test(bare)) ? undefined : serial;
}

function withoutPadding(text: string): string {
  let [start, end] = [0, text.length];
  while (start < end && PADDING.includes(text.charAt(start))) start++;
  while (end > start && PADDING.includes(text.charAt(end - 1))) end--;
  return text.slice(start, end);
}

/** Gives the UUID in lower case with its dashes, or nothing for a placeholder or malformed one. */
export function parseUuid(text: string): string | undefined {
  const digits = withoutPadding(text.toLowerCase().replace(/^\s*(urn:)?uuid:|[-{}\s]/g, ""));
  if (!/^[0-9a-f]{32}$/.test(digits) || /^(..)\1*$/.test(digits)) return undefined;
  const uuid = digits.replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  return uuidSpellings(uuid).some((spelling) => PLACEHOLDER_UUIDS.has(spelling)) ? undefined : uuid;
}

/**
 * A parsed UUID, and the same with the bytes of each of its first three groups reversed. SMBIOS changed their order in
 * version 2.6, and kernels, BMCs and vendors' tools still disagree about it.
 */
export function uuidSpellings(uuid: string): [string, string] {
  return [uuid, uuid.replace(/^(..)(..)(..)(..)-(..)(..)-(..)(..)/, "$4$3$2$1-$6$5-$8$7")];
}

/** The same text for both spellings of a parsed UUID, to index by. It is not for showing. */
export function uuidKey(uuid: string): string {
  const [one, other] = uuidSpellings(uuid);
  return one < other ? one : other;
}

/** Takes any spelling. An absent value or a placeholder equals nothing, not even itself. */
export function isSameUuid(one: string | undefined, other: string | undefined): boolean {
  const [a, b] = [parseUuid(one ?? ""), parseUuid(other ?? "")];
  return a !== undefined && b !== undefined && uuidKey(a) === uuidKey(b);
}

/** Takes any spelling. An absent value or a placeholder equals nothing, not even itself. */
export function isSameSerial(one: string | undefined, other: string | undefined): boolean {
  const serial = parseSerial(one ?? "");
  return serial !== undefined && serial === parseSerial(other ?? "");
}

/**
 * What a pin's digests are made of. Links stand in only for a board that has neither serial nor UUID. Give it the
 * hardware as the host signed it: if it were parsed again, each new placeholder would change some host's marks.
 */
export function hardwareMarks({ serial, uuid, macs }: Hardware): readonly string[] {
  return serial === undefined && uuid === undefined
    ? macs
    : [JSON.stringify([serial?.toUpperCase(), uuid?.toLowerCase()])];
}

/** Each set of marks under which this hardware may have been pinned: as 0.1.0 read it, or in the other byte order. */
export function formerMarks(hardware: Hardware, formerBoard: Board = hardware): (readonly string[])[] {
  return [hardware, formerBoard].flatMap(({ serial, uuid }) =>
    (uuid === undefined ? [uuid] : uuidSpellings(uuid)).map((spelling) =>
      hardwareMarks({ serial, uuid: spelling, macs: hardware.macs }),
    ),
  );
}
