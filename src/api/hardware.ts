/** What a host says it is built from. These are claims: nothing proves them. */
export interface Hardware {
  readonly serial?: string | undefined;
  readonly uuid?: string | undefined;
  /** The permanent addresses of its physical links. */
  readonly macs: readonly string[];
}

/** What firmware reports when the vendor filled in nothing, with all but letters and digits taken out. */
const PLACEHOLDER_SERIALS = [
  /^(tobefilledbyoem|default|defaultstring|none|null|na|unknown|empty|invalid|oem|tbd)$/,
  /^not(specified|applicable|available|present|settable)$/,
  /^(system|chassis|baseboard)?serial(number)?$/,
  /^0?1234567(8|89|890|89abcdef)?$/,
  /^(0*|f+|x+)$/,
];

const PLACEHOLDER_UUIDS = new Set([
  "03000200040005000006000700080009",
  "00020003000400050006000700080009",
  "12345678123456789012123456789012",
  // Dell derives the UUID from the service tag; this is the one for an empty tag.
  "4c4c454400002010802080c04f202020",
]);

export const MAX_SERIAL_LENGTH = 128;

/** Gives the serial in the form in which serials are compared, or nothing for a placeholder. */
export function parseSerial(text: string): string | undefined {
  const serial = text.trim().replace(/\s+/g, " ").toUpperCase();
  if (serial.length > MAX_SERIAL_LENGTH || !/^[ -~]+$/.test(serial)) return undefined;
  const bare = serial.toLowerCase().replace(/[^a-z0-9]/g, "");
  return PLACEHOLDER_SERIALS.some((placeholder) => placeholder.test(bare)) ? undefined : serial;
}

/** Gives the UUID in lower case with its dashes, or nothing for a placeholder or malformed one. */
export function parseUuid(text: string): string | undefined {
  const digits = text.replace(/[-{}\s]/g, "").toLowerCase();
  if (!/^[0-9a-f]{32}$/.test(digits) || /^(.)\1*$/.test(digits) || PLACEHOLDER_UUIDS.has(digits)) return undefined;
  return digits.replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}
