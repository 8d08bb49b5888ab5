import { Button, Checkbox, Label, SearchInput } from "@patternfly/react-core";
import { type ReactNode, useMemo } from "react";
import { LABELS } from "../../../api/names.ts";
import type { Row } from "../../view/model.ts";
import { useFleet } from "../data/feed.ts";
import { changeQuery, type Query, usePlace } from "../data/place.ts";
import { compare, filtersIn, groupingIn, nameOfLabel } from "../data/selection.ts";
import { number } from "../parts/layout.tsx";
import { Menu } from "../parts/menu.tsx";
import { StateName, STATES } from "../parts/state.tsx";

export function changeFilters(changes: Query): void {
  changeQuery({ ...changes, page: undefined });
}

export function clearFilters(): void {
  changeFilters({ q: undefined, state: undefined, label: undefined, attention: undefined });
}

export function toggled(values: readonly string[], value: string): string[] {
  return values.includes(value) ? values.filter((other) => other !== value) : [...values, value];
}

export function FilterBar({ rows, shown }: { rows: readonly Row[]; shown: number }): ReactNode {
  const { query } = usePlace();
  const { search, states, labels, troubledOnly } = filtersIn(query);
  const grouping = groupingIn(query);
  const keys = useMemo(
    () => [...new Set([LABELS.rack, ...rows.flatMap((row) => Object.keys(row.labels))])].toSorted(compare),
    [rows],
  );
  const seesProofs = useFleet(({ access }) => access?.seesProofs);
  const hint = seesProofs ? "Name, serial, address or MAC" : "Name or address";
  const isFiltered = search !== "" || states.length + labels.length > 0 || troubledOnly;
  return (
    <div className="rc-filters" role="search">
      <SearchInput
        aria-label="Search the hosts"
        placeholder={hint}
        value={search}
        onChange={(_, q) => changeFilters({ q })}
        onClear={() => changeFilters({ q: undefined })}
      />
      <Menu
        name="State"
        options={STATES.map((state) => ({ value: state, text: <StateName state={state} /> }))}
        chosen={states}
        onChoose={(state) => changeFilters({ state: toggled(states, state) })}
      />
      <Menu
        name="Group by"
        text={`Group by: ${nameOfLabel(grouping)}`}
        options={keys.map((key) => ({ value: key, text: nameOfLabel(key) }))}
        chosen={grouping}
        onChoose={(group) => changeQuery({ group })}
      />
      <Checkbox
        id="attention"
        label="Needs a person"
        isChecked={troubledOnly}
        onChange={(_, isOn) => changeFilters({ attention: isOn ? "1" : undefined })}
      />
      {labels.map((label) => (
        <Label
          key={label}
          variant="outline"
          closeBtnAriaLabel={`Take away the filter ${label}`}
          onClose={() => changeFilters({ label: toggled(labels, label) })}
        >
          {label.replace(/^([^=]*)=/, (_, key: string) => `${nameOfLabel(key)}: `)}
        </Label>
      ))}
      {isFiltered && (
        <Button variant="link" isInline onClick={clearFilters}>
          Clear filters
        </Button>
      )}
      <span className="rc-subtle rc-last" role="status" aria-label="Hosts shown">
        {isFiltered && `${number(shown)} of `}
        {number(rows.length)} {rows.length === 1 ? "host" : "hosts"}
      </span>
    </div>
  );
}
