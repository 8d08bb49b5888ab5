/** The chart of how many hosts had been listed, admitted and joined at each time. */
import { ToggleGroup, ToggleGroupItem } from "@patternfly/react-core";
import { type ReactNode, useMemo } from "react";
import type { Row } from "../../view/model.ts";
import { useClock } from "../data/clock.ts";
import { changeQuery, usePlace } from "../data/place.ts";
import { countsOver, type Milestone, MILESTONES, ticksUpTo, timesOf, windowStart } from "../data/progress.ts";
import { number, Panel } from "../parts/layout.tsx";

const HOUR_MS = 3_600_000;
const SPANS = new Map(Object.entries({ Hour: HOUR_MS, Day: 24 * HOUR_MS, Week: 168 * HOUR_MS, All: Infinity }));
const STEPS = 240;

export function Progress({ rows }: { rows: readonly Row[] }): ReactNode {
  const span = usePlace().query.get("span") ?? "All";
  const now = useClock((ms) => ms - (ms % 2000) + 2000);
  const series = useMemo(
    () => (Object.keys(MILESTONES) as Milestone[]).map((name) => ({ name, times: timesOf(rows, name) })),
    [rows],
  );
  const from = windowStart(
    Math.min(now, ...series.map(({ times }) => times[0] ?? now)),
    now,
    SPANS.get(span) ?? Infinity,
  );
  const ticks = ticksUpTo(Math.max(...series.map(({ times }) => times.length)));
  const top = ticks.at(-1) ?? 1;
  const format = formatFor(now - from);
  const totals = series.map(({ name, times }) => `${times.length} ${name.toLowerCase()}`).join(", ");

  const spans = (
    <ToggleGroup isCompact aria-label="How far back">
      {[...SPANS.keys()].map((name) => (
        <ToggleGroupItem
          key={name}
          text={name}
          isSelected={name === span}
          onChange={() => changeQuery({ span: name })}
        />
      ))}
    </ToggleGroup>
  );
  return (
    <Panel title="Bring-up" aside={spans}>
      <div className="rc-chart" role="img" aria-label={`Hosts over time since ${format.format(from)}. Now ${totals}.`}>
        <div className="rc-chart-counts">
          {ticks.toReversed().map((tick) => (
            <span key={tick}>{number(tick)}</span>
          ))}
        </div>
        <svg viewBox={`0 0 ${STEPS} ${top}`} preserveAspectRatio="none">
          {ticks.map((tick) => (
            <path key={tick} className="rc-chart-rule" d={`M0 ${tick}H${STEPS}`} />
          ))}
          {series.map(({ name, times }) => {
            const heights = countsOver(times, from, now, STEPS).map((count) => top - count);
            const line = `M0 ${heights[0]}${heights.map((y, x) => `H${x}V${y}`).join("")}`;
            return (
              <g key={name} className={`rc-series rc-${name}`}>
                <path className="rc-chart-area" d={`${line}V${top}H0Z`} />
                <path className="rc-chart-line" d={line} />
              </g>
            );
          })}
        </svg>
        <div className="rc-chart-times">
          {[0, 1, 2].map((third) => (
            <span key={third}>{format.format(from + ((now - from) * third) / 3)}</span>
          ))}
          <span>now</span>
        </div>
      </div>
      <ul className="rc-legend">
        {series.map(({ name, times }) => (
          <li key={name} className={`rc-key rc-${name}`}>
            {number(times.length)} {name.toLowerCase()}
          </li>
        ))}
      </ul>
    </Panel>
  );
}

function formatFor(spanMs: number): Intl.DateTimeFormat {
  if (spanMs > 72 * HOUR_MS) return new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
  const more = spanMs > 12 * HOUR_MS ? { weekday: "short" } : spanMs < HOUR_MS / 6 ? { second: "2-digit" } : {};
  return new Intl.DateTimeFormat(undefined, { hour: "numeric", minute: "2-digit", ...(more as object) });
}
