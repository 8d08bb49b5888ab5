import { Alert, Label } from "@patternfly/react-core";
import { type ReactNode, useState } from "react";
import type { PoolView, RoleView } from "../../view/model.ts";
import { useFleet } from "../data/feed.ts";
import { Loaded } from "../parts/failure.tsx";
import { LayerGroupIcon } from "../parts/icons.ts";
import { HostLink, Notice, number, Panel, Remedy, Screen } from "../parts/layout.tsx";
import { StatusIcon } from "../parts/status-icon.tsx";
import { Time } from "../parts/time.tsx";
import { Timeline } from "../parts/timeline.tsx";

const MEMBERS_SHOWN = 40;

export function Pools(): ReactNode {
  const pools = useFleet((fleet) => fleet.pools);
  return (
    <Screen title="Pools">
      <Loaded part={pools} what="the pools">
        {(all) =>
          all.length > 0 ? (
            all.map((pool) => <Pool key={pool.name} {...pool} />)
          ) : (
            <Notice title="No pools" icon={LayerGroupIcon} command="rollcall install --host-pools">
              A HostPool picks joined hosts for roles, and keeps standbys that take over when a member fails. Turn pools
              on, and then create a HostPool.
            </Notice>
          )
        }
      </Loaded>
    </Screen>
  );
}

function Pool({ name, isReady, isPaused, failoverAfter, problems, roles, moves }: PoolView): ReactNode {
  const title = (
    <span className="rc-inline">
      {name}
      {isReady !== undefined && (
        <Label status={isReady ? "success" : "danger"}>{isReady ? "Ready" : "Not ready"}</Label>
      )}
    </span>
  );
  const aside = (
    <span className="rc-subtle rc-small">
      {isPaused ? "Failover is paused" : `A member may be down for ${failoverAfter} before it loses its place`}
    </span>
  );
  return (
    <Panel title={title} name={`Pool ${name}`} aside={aside}>
      <div className="rc-stack">
        {problems.map(({ reason, message, remedy }) => (
          <Alert key={reason} isInline variant="warning" title={reason} component="h3" className="rc-wrap">
            <p>{message}</p>
            {remedy && <Remedy text={remedy} />}
          </Alert>
        ))}
        <div className="rc-columns rc-uneven">
          <div className="rc-stack">
            {roles.map((role) => (
              <div key={role.name} className="rc-role">
                <h3>Role {role.name}</h3>
                {role.groups.map((group) => (
                  <Members key={group.state} role={role.name} {...group} />
                ))}
              </div>
            ))}
          </div>
          <div className="rc-role" aria-live="polite">
            <h3>Recent moves</h3>
            <Loaded part={moves} what="the moves">
              {(entries) => <Timeline entries={entries} ifEmpty="No member has moved lately." />}
            </Loaded>
          </div>
        </div>
      </div>
    </Panel>
  );
}

function Members({ role, state, wanted, members }: RoleView["groups"][number] & { role: string }): ReactNode {
  const [showsAll, setShowsAll] = useState(false);
  if (wanted + members.length === 0) return undefined;
  const [down, up] = [members.filter(({ downSince }) => downSince), members.filter(({ downSince }) => !downSince)];
  const shown = [...down, ...up].slice(0, showsAll ? undefined : MEMBERS_SHOWN);
  const vacant = wanted - members.length;
  return (
    <div className="rc-members">
      <div>
        <strong>{state}</strong>
        <div className="rc-subtle rc-small">
          {number(up.length)} of {number(wanted)} up
        </div>
      </div>
      <ul aria-label={`${state} in role ${role}`}>
        {shown.map(({ host, downSince, fence }) => (
          <li key={host} className={downSince ? "rc-member rc-down" : "rc-member"}>
            <StatusIcon status={downSince ? "danger" : "success"} says={downSince ? "Down" : "Up"} />
            <HostLink name={host} />
            {downSince && (
              <span className="rc-small">
                went down <Time at={downSince} />
                {fence && `, ${fence}`}
              </span>
            )}
          </li>
        ))}
        {shown.length < members.length && (
          <li className="rc-member">
            <button type="button" className="rc-link" onClick={() => setShowsAll(true)}>
              Show {number(members.length - shown.length)} more
            </button>
          </li>
        )}
        {vacant > 0 && <li className="rc-member rc-vacant">{number(vacant)} vacant</li>}
      </ul>
    </div>
  );
}
