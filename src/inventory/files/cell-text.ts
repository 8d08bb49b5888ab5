/** What spreadsheets and pasting do to a cell. */

/** A no-break space in a file that is not Unicode is decoded as U+FFFD. */
const PADDING = /[\s\ufffd]/;

/** Without the padding at its ends, and without the invisible characters that pasted text brings. */
export function trimmed(cell: string): string {
  const text = cell.replace(/\p{Cf}/gu, "");
  let [start, end] = [0, text.length];
  while (start < end && PADDING.test(text.charAt(start))) start++;
  while (end > start && PADDING.test(text.charAt(end - 1))) end--;
  return text.slice(start, end);
}

/** What a formula that failed shows, in any language: #N/A, #REF!, #NAME?, #NV, #¡VALOR!, #Н/Д, Err:502. */
export function isErrorValue(text: string): boolean {
  return /^(#N\/?[ABDV]|#\u041d\/\u0414|#GETTING_DATA|#[\xa1\xbf\ufffd]?[\p{Lu}\ufffd_./0]{2,20}[!?]|Err:\d{3})$/u.test(
    text,
  );
}
