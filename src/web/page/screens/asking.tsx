import { Label } from "@patternfly/react-core";
import { Table, Tbody, Td, Th, Thead, Tr } from "@patternfly/react-table";
import type { CSSProperties, ReactNode } from "react";
import { askingRows, MAX_CLAIMS } from "../../view/asking-rows.ts";
import type { Claim, Claimant, Row } from "../../view/model.ts";
import { valueOf } from "../../view/part.ts";
import { ActionButton } from "../actions/buttons.tsx";
import { useActions, useFleet, useRows } from "../data/feed.ts";
import { linkTo } from "../data/place.ts";
import { FailureAlert } from "../parts/failure.tsx";
import { CheckCircleIcon, LockIcon } from "../parts/icons.ts";
import { HostLink, Notice, number, Panel, Screen } from "../parts/layout.tsx";
import { StateName } from "../parts/state.tsx";
import { Time } from "../parts/time.tsx";

export function Asking(): ReactNode {
  const rows = askingRows(useRows());
  const claims = useFleet((fleet) => fleet.claims);
  const isBlind = useFleet(({ unseen }) => unseen?.includes("JoinRequests"));
  const byName = new Map(valueOf(claims)?.map((claim) => [claim.name, claim]));
  const advice =
    "Anybody on the machine network can ask. Before you approve a key, compare it with the host's console.";
  return (
    <Screen title="Asking to join" summary={rows.length > 0 && advice}>
      {isBlind && (
        <Notice title="Your role does not show who asks" icon={LockIcon}>
          Ask a cluster administrator for the role rollcall-viewer or rollcall-operator.
        </Notice>
      )}
      {rows.length === 0 && !isBlind && (
        <Notice title="Nobody is asking" icon={CheckCircleIcon} status="success">
          A host appears here when it asks to join and is refused, or when its identity is contested.
        </Notice>
      )}
      {rows.length > 0 && claims && "failure" in claims && (
        <FailureAlert title="Cannot read the hardware of those who ask" failure={claims.failure} />
      )}
      {rows.slice(0, MAX_CLAIMS).map((row) => (
        <Rivals key={row.name} row={row} claim={byName.get(row.name) ?? claimInRow(row)} />
      ))}
      {rows.length > MAX_CLAIMS && (
        <a className="rc-link" href={linkTo("racks", { state: "Unlisted" })}>
          {number(rows.length - MAX_CLAIMS)} more names are asked for. Search for them in the racks.
        </a>
      )}
    </Screen>
  );
}

/** As much as the row knows, until the requests have been read. */
function claimInRow({ name, state, askingKey, addresses, reason, message }: Row): Claim {
  const address = state === "Unlisted" ? addresses[0] : undefined;
  const claimant = { standing: "asking", keyFingerprint: askingKey, address, macs: [], reason, message } as const;
  return { name, claimants: [claimant], leftOut: 0 };
}

const STANDINGS = { pinned: "Admitted", listed: "Listed", asking: "Asked", silent: "Asked earlier" } as const;

const FIELDS: Readonly<Record<string, (claimant: Claimant) => string | undefined>> = {
  Key: ({ keyFingerprint }) => keyFingerprint,
  "Node name": ({ nodeName }) => nodeName,
  Address: ({ address }) => address,
  Serial: ({ serial }) => serial,
  UUID: ({ uuid }) => uuid,
  MAC: ({ macs }) => macs.join(" ") || undefined,
  TPM: ({ tpm }) => tpm,
};

function Rivals({ row, claim: { claimants, leftOut } }: { row: Row; claim: Claim }): ReactNode {
  const mayAct = useActions().includes("approve");
  const seesProofs = useFleet(({ access }) => access?.seesProofs);
  const asking = claimants.filter(({ standing }) => standing === "asking");
  const title = (
    <span className="rc-inline">
      <HostLink name={row.name} />
      <StateName state={row.state} />
      {row.trouble === "Contested" && <Label status="danger">Contested</Label>}
      {asking.length > 1 && <Label status="warning">{asking.length + leftOut} hosts ask for this name</Label>}
    </span>
  );
  const line = (name: string, cell: (claimant: Claimant) => ReactNode, more?: ReactNode) =>
    claimants.some((claimant) => Boolean(cell(claimant))) && (
      <Tr key={name}>
        <Th scope="row">
          {name} {more}
        </Th>
        {claimants.map((claimant, index) => (
          <Td key={index}>{cell(claimant) || <span className="rc-subtle">–</span>}</Td>
        ))}
      </Tr>
    );
  return (
    <Panel title={title} name={row.name}>
      <div className="rc-scrolls" tabIndex={0} role="group" aria-label={`Claimants of ${row.name}`}>
        <Table
          role="table"
          variant="compact"
          gridBreakPoint=""
          aria-label={`Who wants ${row.name}`}
          className="rc-rivals rc-flush"
          style={{ "--rc-claimants": claimants.length } as CSSProperties}
        >
          <Thead>
            <Tr>
              <Th screenReaderText="Field" />
              {claimants.map(({ standing, since }, index) => (
                <Th key={index} scope="col">
                  {STANDINGS[standing]}{" "}
                  {since && (
                    <span className="rc-subtle rc-small">
                      <Time at={since} />
                    </span>
                  )}
                </Th>
              ))}
            </Tr>
          </Thead>
          <Tbody>
            {Object.entries(FIELDS).map(([name, value]) => {
              const differs = new Set(claimants.flatMap((claimant) => value(claimant) ?? [])).size > 1;
              const shown = (one: Claimant) => value(one) && <span className="rc-code">{value(one)}</span>;
              return line(
                name,
                shown,
                differs && (
                  <Label isCompact color="orange">
                    differs
                  </Label>
                ),
              );
            })}
            {line(
              "Answer",
              ({ reason, message }) =>
                reason && (
                  <>
                    <strong>{reason}: </strong>
                    {message}
                  </>
                ),
            )}
            {mayAct && line("Decide", (claimant) => <Decision row={row} claimant={claimant} />)}
          </Tbody>
        </Table>
      </div>
      {(!seesProofs || asking.some(({ isUnopened }) => isUnopened)) && (
        <p className="rc-subtle rc-small">Your role does not show the serials of hosts that ask.</p>
      )}
    </Panel>
  );
}

function Decision({ row, claimant }: { row: Row; claimant: Claimant }): ReactNode {
  const { standing, keyFingerprint: fingerprint, serial } = claimant;
  if (standing === "pinned" && row.trouble === "Contested") {
    return <ActionButton action="approve" name={row.name} wishes={{ fingerprint }} text="Confirm this key" />;
  }
  if (standing !== "asking" || !fingerprint) return undefined;
  return (
    <span className="rc-inline">
      <ActionButton action="approve" name={row.name} wishes={{ fingerprint }} text="Approve this key" />
      {row.admittedAt && (
        <ActionButton action="replace" name={row.name} wishes={{ serial }} text="Replace with this hardware" />
      )}
    </span>
  );
}
