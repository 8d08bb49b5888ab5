import type { ReactNode } from "react";
import { formatDuration } from "../../../runtime/duration.ts";
import { useClock } from "../data/clock.ts";

const FULL = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** "5m ago" or "in 29d", kept current. `isFull` puts the date and time in front. */
export function Time({ at, isFull = false }: { at: string; isFull?: boolean }): ReactNode {
  const ms = Date.parse(at);
  // The cluster's clock is known to about a second, so what has just happened may seem still to come.
  const relative = useClock((now) =>
    ms > now + 3000 ? `in ${formatDuration(ms - now)}` : `${formatDuration(now - ms)} ago`,
  );
  if (Number.isNaN(ms)) return at;
  return (
    <time dateTime={at} title={at}>
      {isFull && `${FULL.format(ms)} `}
      <span className={isFull ? "rc-subtle rc-nowrap" : "rc-nowrap"}>{isFull ? `(${relative})` : relative}</span>
    </time>
  );
}
