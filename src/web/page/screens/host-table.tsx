import { Button } from "@patternfly/react-core";
import { Table, Tbody, Td, Th, Thead, Tr } from "@patternfly/react-table";
import { memo, type ReactNode, useCallback, useMemo, useState } from "react";
import type { Row } from "../../view/model.ts";
import { ActionMenu } from "../actions/buttons.tsx";
import { useActions, useFleet } from "../data/feed.ts";
import { changeQuery, usePlace } from "../data/place.ts";
import { groupingIn, labelOf, nameOfLabel, sorted } from "../data/selection.ts";
import { AngleLeftIcon, AngleRightIcon } from "../parts/icons.ts";
import { HostLink, number } from "../parts/layout.tsx";
import { reasonOf, StateName } from "../parts/state.tsx";

const PER_PAGE = 25;

interface Column {
  /** As the URL names it. */
  readonly id: string;
  readonly title: string;
  readonly value: (row: Row) => string | undefined;
  readonly cell?: (row: Row) => ReactNode;
}

function columnsFor(grouping: string, seesProofs: boolean): Column[] {
  const state = (row: Row) => (
    <>
      <StateName state={row.state} trouble={row.trouble} />
      <div className="rc-subtle rc-small" title={row.message}>
        {reasonOf(row) !== row.state && reasonOf(row)}
      </div>
    </>
  );
  return [
    { id: "name", title: "Name", value: ({ name }) => name, cell: ({ name }) => <HostLink name={name} /> },
    { id: "state", title: "State", value: (row) => `${row.state} ${reasonOf(row) ?? ""}`, cell: state },
    { id: "group", title: nameOfLabel(grouping).replace(/.*\//, ""), value: (row) => labelOf(row, grouping) },
    { id: "role", title: "Role", value: ({ role }) => role },
    { id: "address", title: "Address", value: ({ addresses }) => addresses[0] },
    ...(seesProofs ? [{ id: "serial", title: "Serial", value: ({ serials }: Row) => serials[0] }] : []),
  ];
}

export function HostTable({ rows }: { rows: readonly Row[] }): ReactNode {
  const { query } = usePlace();
  const [grouping, seesProofs] = [groupingIn(query), useFleet(({ access }) => access?.seesProofs === true)];
  const columns = useMemo(() => columnsFor(grouping, seesProofs), [grouping, seesProofs]);
  const sort = query.get("sort") ?? "name";
  const isDescending = sort.startsWith("-");
  const by = columns.find(({ id }) => id === sort.replace(/^-/, ""));
  // The rows arrive in the order of their names.
  const ordered = useMemo(
    () => (by === undefined || sort === "name" ? rows : sorted(rows, by.value, isDescending)),
    [rows, by, sort, isDescending],
  );
  const page = Math.max(1, Math.min(Math.floor(Number(query.get("page"))) || 1, Math.ceil(rows.length / PER_PAGE)));
  const onPage = ordered.slice((page - 1) * PER_PAGE, page * PER_PAGE);

  const maySelect = useActions().some((action) => action !== "apply");
  const [ticked, setTicked] = useState<ReadonlySet<string>>(new Set());
  // An action never reaches a host that a filter has taken out of sight.
  const selected = rows.filter(({ name }) => ticked.has(name));
  const tick = useCallback((some: readonly Row[], isOn: boolean) => {
    const names = new Set(some.map(({ name }) => name));
    setTicked((old) => new Set(isOn ? [...old, ...names] : [...old].filter((name) => !names.has(name))));
  }, []);

  return (
    <section className="rc-table" aria-label="Table of the fleet">
      <div className="rc-heading">
        <div className="rc-inline">
          <ActionMenu
            rows={selected}
            text={selected.length > 0 ? `Actions for ${number(selected.length)}` : "Actions"}
          />
          {selected.length > 0 && selected.length < rows.length && (
            <Button variant="link" isInline onClick={() => tick(rows, true)}>
              Select all {number(rows.length)}
            </Button>
          )}
          {selected.length > 0 && (
            <Button variant="link" isInline onClick={() => setTicked(new Set())}>
              Select none
            </Button>
          )}
        </div>
        <Pager page={page} count={rows.length} />
      </div>
      <div className="rc-scrolls">
        <Table role="table" variant="compact" gridBreakPoint="" aria-label="Hosts">
          <Thead noWrap>
            <Tr>
              {maySelect && (
                <TickCell
                  label="Select all rows"
                  isTicked={onPage.every(({ name }) => ticked.has(name))}
                  onTick={(isOn) => tick(onPage, isOn)}
                />
              )}
              {columns.map((column, columnIndex) => (
                <Th
                  key={column.id}
                  sort={{
                    columnIndex,
                    sortBy: { index: by && columns.indexOf(by), direction: isDescending ? "desc" : "asc" },
                    onSort: (_, __, direction) =>
                      changeQuery({ sort: `${String(direction) === "desc" ? "-" : ""}${column.id}`, page: undefined }),
                  }}
                >
                  {column.title}
                </Th>
              ))}
            </Tr>
          </Thead>
          <Tbody>
            {onPage.map((row) => (
              <Line
                key={row.name}
                {...{ row, columns, tick }}
                isTicked={maySelect ? ticked.has(row.name) : undefined}
              />
            ))}
          </Tbody>
        </Table>
      </div>
    </section>
  );
}

/** PatternFly's compact pagination hides its buttons in a narrow window. */
function Pager({ page, count }: { page: number; count: number }): ReactNode {
  const last = Math.min(count, page * PER_PAGE);
  const turn = (next: number) => () => changeQuery({ page: next === 1 ? undefined : String(next) });
  return (
    <nav className="rc-pager" aria-label="Pages of the table">
      <span className="rc-subtle">
        {number((page - 1) * PER_PAGE + 1)}–{number(last)} of {number(count)}
      </span>
      <Button
        variant="plain"
        icon={<AngleLeftIcon />}
        aria-label="Previous page"
        isAriaDisabled={page === 1}
        onClick={turn(page - 1)}
      />
      <Button
        variant="plain"
        icon={<AngleRightIcon />}
        aria-label="Next page"
        isAriaDisabled={last === count}
        onClick={turn(page + 1)}
      />
    </nav>
  );
}

interface LineProps {
  readonly row: Row;
  readonly columns: readonly Column[];
  /** Unset if there is nothing to select it for. */
  readonly isTicked: boolean | undefined;
  readonly tick: (rows: readonly Row[], isOn: boolean) => void;
}

const Line = memo(({ row, columns, isTicked, tick }: LineProps) => (
  <Tr>
    {isTicked !== undefined && (
      <TickCell label={`Select ${row.name}`} isTicked={isTicked} onTick={(isOn) => tick([row], isOn)} />
    )}
    {columns.map(({ id, value, cell = value }) => (
      <Td key={id}>{cell(row) ?? <span className="rc-subtle">–</span>}</Td>
    ))}
  </Tr>
));

function TickCell(props: { label: string; isTicked: boolean; onTick: (isOn: boolean) => void }): ReactNode {
  const { label, isTicked, onTick } = props;
  return (
    <Td className="pf-v6-c-table__check">
      <label>
        <input
          type="checkbox"
          aria-label={label}
          checked={isTicked}
          onChange={({ target }) => onTick(target.checked)}
        />
      </label>
    </Td>
  );
}
