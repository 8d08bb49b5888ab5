/**
 * Serial and UUID exactly as release 0.1.0 read them. The pins that it made hold digests of these values, so a host
 * sends them along to show that only the reading has changed. Nothing here may ever be improved.
 */
import type { Board } from "../../src/api/hardware.ts";
import type { Disk } from "../host/disk.ts";
import { DMI } from "./board.ts";

const PLACEHOLDER_SERIALS = [
  /^(tobefilledbyoem|default|defaultstring|none|null|na|unknown|empty|invalid|oem|tbd)$/,
  /^not(specified|applicable|available|present|settable)$/,
  /^(system|chassis|baseboard)?serial(number)?$/,
  /^0?1234567(8|89|890|89abcdef)?$/,
  /^(0*|f+|x+)$/,
];

const PLACEHOLDER_UUIDS = [
  "03000200040005000006000700080009",
  "00020003000400050006000700080009",
  "12345678123456789012123456789012",
  "4c4c454400002010802080c04f202020",
];

/** Gives nothing if it is the same as today's reading. */
export function discoverFormerBoard(disk: Disk, current: Board): Board | undefined {
  const serial = formerSerial(disk.read(`${DMI}/product_serial`) ?? "");
  const uuid = formerUuid(disk.read(`${DMI}/product_uuid`) ?? "");
  return serial === current.serial && uuid === current.uuid ? undefined : { serial, uuid };
}

function formerSerial(text: string): string | undefined {
  const serial = text.trim().replace(/\s+/g, " ").toUpperCase();
  const bare = serial.toLowerCase().replace(/[^a-z0-9]/g, "");
  return /^[ -~]{1,128}$/.test(serial) && !PLACEHOLDER_SERIALS.some((each) => each.test(bare)) ? serial : undefined;
}

function formerUuid(text: string): string | undefined {
  const digits = text.replace(/[-{}\s]/g, "").toLowerCase();
  if (!/^[0-9a-f]{32}$/.test(digits) || /^(.)\1*$/.test(digits) || PLACEHOLDER_UUIDS.includes(digits)) return undefined;
  return digits.replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}
