/** The picture of the fleet. A filter fades the other tiles and moves none, so a host stays where the eye left it. */
import { type KeyboardEvent, memo, type ReactNode, useMemo } from "react";
import type { Row } from "../../view/model.ts";
import { linkToHost, usePlace } from "../data/place.ts";
import { type Group, grouped } from "../data/selection.ts";
import { number } from "../parts/layout.tsx";
import { markClass, reasonOf, StateName, STATES } from "../parts/state.tsx";
import { changeFilters, toggled } from "./filter-bar.tsx";

interface TilesProps {
  readonly rows: readonly Row[];
  readonly found: readonly Row[];
  readonly grouping: string;
}

export function Tiles({ rows, found, grouping }: TilesProps): ReactNode {
  const groups = useMemo(() => grouped(rows, grouping), [rows, grouping]);
  const labels = usePlace().query.getAll("label");
  const isFound = new Set(found);
  const shown = groups.map((group) => ({ group, lit: group.rows.filter((row) => isFound.has(row)) }));
  const first = shown.find(({ lit }) => lit.length > 0)?.lit[0];
  return (
    <section className="rc-picture" aria-label="Picture of the fleet">
      <ul className="rc-legend" aria-label="Key">
        {STATES.map((state) => (
          <li key={state}>
            <StateName state={state} />
          </li>
        ))}
        <li className="rc-state">
          <span className="rc-mark rc-troubled" aria-hidden /> Needs a person
        </li>
      </ul>
      <div
        className="rc-groups"
        role="toolbar"
        aria-label="Hosts. The arrow keys move between them."
        onKeyDown={moveFocus}
        onClick={({ target }) => {
          const value = target instanceof HTMLElement ? target.dataset["value"] : undefined;
          if (value !== undefined) changeFilters({ label: toggled(labels, `${grouping}=${value}`) });
        }}
      >
        {shown.map(({ group, lit }) => (
          <Rack key={group.id} group={group} lit={lit} entry={lit[0] === first ? first : undefined} />
        ))}
      </div>
    </section>
  );
}

interface RackProps {
  readonly group: Group;
  readonly lit: readonly Row[];
  /** The one tile of the whole picture at which the Tab key stops, if it is in this group. */
  readonly entry: Row | undefined;
}

const Rack = memo(
  ({ group: { title, value, rows }, lit, entry }: RackProps) => {
    const isLit = new Set(lit.length > 0 ? lit : rows);
    const joined = rows.filter(({ state }) => state === "Joined").length;
    return (
      <div
        className={rows.length > 64 ? "rc-rack rc-large" : "rc-rack"}
        role="group"
        aria-label={title}
        hidden={lit.length === 0}
      >
        <div className="rc-rack-title">
          {value === undefined ? (
            <strong>{title}</strong>
          ) : (
            <button type="button" className="rc-stop" tabIndex={-1} data-value={value} title={`Filter by ${title}`}>
              {title}
            </button>
          )}
          <span className="rc-subtle rc-small" title="Hosts that have joined" hidden={rows[0]?.state === "Unlisted"}>
            {number(joined)}/{number(rows.length)}
          </span>
        </div>
        <div className="rc-tiles">
          {rows.map((row) => (
            <Tile key={row.name} row={row} isLit={isLit.has(row)} isEntry={row === entry} />
          ))}
        </div>
      </div>
    );
  },
  (a, b) => a.entry === b.entry && isSame(a.lit, b.lit) && isSame(a.group.rows, b.group.rows),
);

function isSame(a: readonly Row[], b: readonly Row[]): boolean {
  return a.length === b.length && a.every((row, index) => row === b[index]);
}

const Tile = memo(({ row, isLit, isEntry }: { row: Row; isLit: boolean; isEntry: boolean }) => (
  <a
    className={`${markClass(row.state, row.trouble)} ${isLit ? "rc-stop" : "rc-faded"}`}
    href={linkToHost(row.name)}
    title={`${row.name}: ${[row.state, reasonOf(row)].filter(Boolean).join(", ")}`}
    tabIndex={isEntry ? 0 : -1}
  />
));

/** Left and right go from host to host, and up and down from group to group. */
function moveFocus(event: KeyboardEvent<HTMLElement>): void {
  const stops = [...event.currentTarget.querySelectorAll<HTMLElement>(".rc-rack:not([hidden]) .rc-stop")];
  const at = stops.indexOf(event.target as HTMLElement);
  const rackOf = (stop: HTMLElement | undefined) => stop?.closest(".rc-rack");
  const own = rackOf(stops[at]);
  const firstTileOf = (stop: HTMLElement | undefined) => rackOf(stop)?.querySelector<HTMLElement>("a.rc-stop");
  const moves: Readonly<Record<string, () => HTMLElement | null | undefined>> = {
    ArrowLeft: () => stops[at - 1],
    ArrowRight: () => stops[at + 1],
    ArrowUp: () => firstTileOf(stops.slice(0, at).findLast((stop) => rackOf(stop) !== own)),
    ArrowDown: () => firstTileOf(stops.slice(at).find((stop) => rackOf(stop) !== own)),
    Home: () => firstTileOf(stops[0]),
    End: () => stops.at(-1),
  };
  const move = event.altKey || event.metaKey ? undefined : moves[event.key];
  if (move === undefined) return;
  event.preventDefault();
  move()?.focus();
}
