/** Takes colons, dashes, dots, spaces or nothing between the digits, and gives `aa:bb:cc:dd:ee:ff`. */
export function parseMac(text: string): string | undefined {
  const digits = text.replace(/[-:.\s]/g, "").toLowerCase();
  if (!/^[0-9a-f]{12}$/.test(digits) || /^(0+|f+)$/.test(digits)) return undefined;
  return digits.replace(/..(?!$)/g, "$&:");
}
