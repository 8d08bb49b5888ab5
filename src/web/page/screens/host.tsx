import {
  Breadcrumb,
  BreadcrumbItem,
  DescriptionList,
  DescriptionListDescription,
  DescriptionListGroup,
  DescriptionListTerm,
  Label,
} from "@patternfly/react-core";
import { Table, Tbody, Td, Th, Thead, Tr } from "@patternfly/react-table";
import { type ReactNode, useEffect, useState } from "react";
import type { Fact, HostDetail, Origin, Part, Row } from "../../view/model.ts";
import { ActionMenu } from "../actions/buttons.tsx";
import { ask } from "../data/api.ts";
import { isLive, useFleet } from "../data/feed.ts";
import { linkTo } from "../data/place.ts";
import { nameOfLabel } from "../data/selection.ts";
import { Loaded } from "../parts/failure.tsx";
import { Panel, Screen } from "../parts/layout.tsx";
import { reasonOf, StateName } from "../parts/state.tsx";
import { Time } from "../parts/time.tsx";
import { Timeline } from "../parts/timeline.tsx";
import { Power } from "./power.tsx";
import { Steps } from "./steps.tsx";

/** Its Machine and its CSRs are not watched, so it is also read again at this pace. */
const READ_EVERY_MS = 4000;

export function HostScreen({ name }: { name: string }): ReactNode {
  const row = useFleet(({ rows }) => rows?.find((each) => each.name === name));
  const seesProofs = useFleet(({ access }) => access?.seesProofs);
  const detail = useDetail(name, row);
  const trail = (
    <Breadcrumb>
      <BreadcrumbItem to={linkTo("racks")}>Racks</BreadcrumbItem>
      <BreadcrumbItem isActive>{name}</BreadcrumbItem>
    </Breadcrumb>
  );
  return (
    <Screen
      title={name}
      above={trail}
      beside={
        row && (
          <>
            <StateName state={row.state} />
            {row.trouble && <Label status="danger">{reasonOf(row)}</Label>}
          </>
        )
      }
      summary={row && <Whereabouts {...row} />}
      actions={row && <ActionMenu rows={[row]} text="Actions" isAtEnd />}
    >
      <Loaded part={detail} what="this host">
        {({ steps, identity, hardware, addresses, certificates, bmc, origins, history }) => (
          <div className="rc-columns rc-uneven">
            <div className="rc-stack">
              <Panel title="Steps to joining">
                <Loaded part={steps} what="the steps">
                  {(findings) => <Steps name={name} findings={findings} />}
                </Loaded>
              </Panel>
              <Panel title="Node labels and taints">
                <Loaded part={origins} what="the labels">
                  {(all) => <Origins origins={all} />}
                </Loaded>
              </Panel>
              <Panel title="History">
                <Loaded part={history} what="the history">
                  {(entries) => <Timeline entries={entries} ifEmpty="Nothing is recorded about this host yet." />}
                </Loaded>
              </Panel>
            </div>
            <div className="rc-stack">
              <Facts title="Identity and proof" facts={identity} ifEmpty="No key is known." />
              <Facts title="Hardware" facts={hardware} ifEmpty="The host has not reported its hardware.">
                {!seesProofs && <p className="rc-subtle">Your role does not show serials.</p>}
              </Facts>
              <Facts title="Addresses" facts={addresses} ifEmpty="No address has been validated." />
              <Facts title="Certificates" facts={certificates} ifEmpty="No kubelet certificate is known." />
              <Facts
                title="Power"
                facts={bmc}
                ifEmpty={seesProofs ? "No BMC is listed for this host." : "Your role does not show BMCs."}
              >
                {bmc.length > 0 && <Power name={name} />}
              </Facts>
            </div>
          </div>
        )}
      </Loaded>
    </Screen>
  );
}

/** Through an outage it keeps what it last read. */
function useDetail(name: string, row: Row | undefined): Part<HostDetail> | undefined {
  const [detail, setDetail] = useState<Part<HostDetail>>();
  const mayRead = useFleet(isLive);
  useEffect(() => {
    const left = new AbortController();
    let timer: ReturnType<typeof setTimeout> | undefined;
    const read = async () => {
      const answer = document.hidden
        ? undefined
        : await ask<HostDetail>(`host?${new URLSearchParams({ name })}`, undefined, left.signal);
      if (left.signal.aborted) return;
      // A host that still has its row exists, so a failure to read it is the beginning of an outage.
      if (answer) setDetail((old) => ("failure" in answer && row !== undefined ? (old ?? answer) : answer));
      timer = setTimeout(() => void read(), READ_EVERY_MS);
    };
    if (mayRead) void read();
    return () => {
      left.abort();
      clearTimeout(timer);
    };
  }, [name, row, mayRead]);
  return detail;
}

function Whereabouts({ role, pool, labels }: Row): ReactNode {
  return (
    <span className="rc-inline">
      {role && <Label variant="outline">Role: {role}</Label>}
      {pool && (
        <Label variant="outline" href={linkTo("pools")}>
          {pool.state} in pool {pool.name}, as {pool.role}
        </Label>
      )}
      {Object.entries(labels).map(([key, value]) => (
        <Label key={key} variant="outline" href={linkTo("racks", { label: `${key}=${value}` })}>
          {nameOfLabel(key)}: {value}
        </Label>
      ))}
    </span>
  );
}

interface FactsProps {
  readonly title: string;
  readonly facts: readonly Fact[];
  readonly ifEmpty: string;
  readonly children?: ReactNode;
}

function Facts({ title, facts, ifEmpty, children }: FactsProps): ReactNode {
  return (
    <Panel title={title}>
      <div className="rc-stack">
        {facts.length === 0 ? (
          <p className="rc-subtle">{ifEmpty}</p>
        ) : (
          <DescriptionList isHorizontal isCompact className="rc-facts">
            {facts.map(({ name, value, form }, index) => (
              <DescriptionListGroup key={index}>
                <DescriptionListTerm>{name}</DescriptionListTerm>
                <DescriptionListDescription className={form === "code" ? "rc-code" : "rc-wrap"}>
                  {form === "time" ? <Time at={value} isFull /> : value}
                </DescriptionListDescription>
              </DescriptionListGroup>
            ))}
          </DescriptionList>
        )}
        {children}
      </div>
    </Panel>
  );
}

function Origins({ origins }: { origins: readonly Origin[] }): ReactNode {
  if (origins.length === 0) return <p className="rc-subtle">Rollcall has set no label or taint for this host.</p>;
  return (
    <Table role="table" variant="compact" gridBreakPoint="" aria-label="Labels and taints" className="rc-flush">
      <Thead>
        <Tr>
          <Th>Label or taint</Th>
          <Th>Comes from</Th>
        </Tr>
      </Thead>
      <Tbody>
        {origins.map(({ kind, text, source }) => (
          <Tr key={kind + text}>
            <Td>
              <span className="rc-code">{text}</span> {kind === "taint" && <Label isCompact>Taint</Label>}
            </Td>
            <Td className="rc-wrap">{source}</Td>
          </Tr>
        ))}
      </Tbody>
    </Table>
  );
}
