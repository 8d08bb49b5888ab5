import type { Row } from "./model.ts";

/** A flood of made-up names must cost neither the cluster nor the page more than this many look-ups. */
export const MAX_CLAIMS = 100;

/** The names that somebody asks for. Those of listed hosts come first, so that strangers cannot crowd them out. */
export function askingRows(rows: readonly Row[]): Row[] {
  const rank = ({ trouble, state }: Row) => (trouble === "Contested" ? 0 : state === "Unlisted" ? 2 : 1);
  return rows
    .filter(
      ({ askingKey, trouble, state }) => askingKey !== undefined || trouble === "Contested" || state === "Unlisted",
    )
    .toSorted((a, b) => rank(a) - rank(b));
}
