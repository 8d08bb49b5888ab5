import { Button } from "@patternfly/react-core";
import { type ReactNode, useMemo } from "react";
import { valueOf } from "../../view/part.ts";
import { ApplyButton } from "../actions/buttons.tsx";
import { useFleet, useRows } from "../data/feed.ts";
import { usePlace } from "../data/place.ts";
import { filtersIn, groupingIn, matching, withClaimed } from "../data/selection.ts";
import { SearchIcon } from "../parts/icons.ts";
import { Notice, Screen } from "../parts/layout.tsx";
import { clearFilters, FilterBar } from "./filter-bar.tsx";
import { HostTable } from "./host-table.tsx";
import { NoHosts } from "./obstacles.tsx";
import { Tiles } from "./tiles.tsx";

export function Racks(): ReactNode {
  const { query } = usePlace();
  const listed = useRows();
  const claims = useFleet((fleet) => valueOf(fleet.claims));
  const rows = useMemo(() => withClaimed(listed, claims ?? []), [listed, claims]);
  const found = useMemo(() => matching(rows, filtersIn(query)), [rows, query]);
  if (rows.length === 0) {
    return (
      <Screen title="Racks">
        <NoHosts />
      </Screen>
    );
  }
  const clear = (
    <Button variant="link" onClick={clearFilters}>
      Show all hosts
    </Button>
  );
  return (
    <Screen title="Racks" actions={<ApplyButton variant="secondary" />}>
      <FilterBar rows={rows} shown={found.length} />
      {found.length === 0 && (
        <Notice title="No host matches" icon={SearchIcon} actions={clear}>
          Search for something else, or take a filter away.
        </Notice>
      )}
      {/* It stays in the document, because making thousands of tiles again is what takes time. */}
      <div className="rc-racks" hidden={found.length === 0}>
        <Tiles rows={rows} found={found} grouping={groupingIn(query)} />
        <HostTable rows={found} />
      </div>
    </Screen>
  );
}
