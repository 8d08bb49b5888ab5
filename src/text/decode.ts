import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";

/**
 * The text of any file that a user brings: UTF-16 or UTF-8 as its byte order mark says, and UTF-8 if it has none. In
 * an older code page, such as windows-1252, ASCII is kept and every other character becomes U+FFFD.
 */
export function decodeText(bytes: Uint8Array): string {
  return legacyHookDecode(bytes);
}
