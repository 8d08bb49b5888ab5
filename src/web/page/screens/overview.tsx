import { Button, Label } from "@patternfly/react-core";
import type { ReactNode } from "react";
import type { CheckView, Concern, Row } from "../../view/model.ts";
import { valueOf } from "../../view/part.ts";
import { ApplyButton } from "../actions/buttons.tsx";
import { ask } from "../data/api.ts";
import { isLive, useFleet, useRows } from "../data/feed.ts";
import { linkTo } from "../data/place.ts";
import { Loaded } from "../parts/failure.tsx";
import { HostLink, number, Panel, Screen } from "../parts/layout.tsx";
import { STATE_MEANINGS, StateName, STATES } from "../parts/state.tsx";
import { type Status, StatusIcon } from "../parts/status-icon.tsx";
import { Time } from "../parts/time.tsx";
import { NoHosts } from "./obstacles.tsx";
import { Progress } from "./progress.tsx";

export function Overview(): ReactNode {
  const rows = useRows();
  if (rows.length === 0) {
    return (
      <Screen title="Overview">
        <NoHosts />
        <Doctor />
      </Screen>
    );
  }
  const listed = rows.filter(({ state }) => state !== "Unlisted").length;
  const joined = rows.filter(({ state }) => state === "Joined").length;
  const summary = `${number(joined)} of ${number(listed)} listed ${listed === 1 ? "host has" : "hosts have"} joined.`;
  return (
    <Screen title="Overview" summary={summary} actions={<ApplyButton variant="secondary" />}>
      <Counts rows={rows} />
      <div className="rc-columns">
        <Concerns />
        <div className="rc-stack">
          <Progress rows={rows} />
          <Doctor />
        </div>
      </div>
    </Screen>
  );
}

function Counts({ rows }: { rows: readonly Row[] }): ReactNode {
  return (
    <ul className="rc-counts" aria-label="Hosts by state">
      {STATES.map((state) => (
        <li key={state}>
          <a href={linkTo("racks", { state })}>
            <StateName state={state} />{" "}
            <span className="rc-count">{number(rows.filter((row) => row.state === state).length)}</span>{" "}
            <span className="rc-subtle rc-small">{STATE_MEANINGS[state]}</span>
          </a>
        </li>
      ))}
    </ul>
  );
}

const SEVERITIES = { danger: "Urgent", warning: "Warning", info: "Notice" } as const;
const ONWARD = { asking: "See who asks", pools: "See the pools", racks: "See them in the racks" } as const;

function Concerns(): ReactNode {
  const concerns = useFleet((fleet) => fleet.concerns) ?? [];
  const unseen = useFleet((fleet) => fleet.unseen) ?? [];
  return (
    <Panel title="Needs a person">
      <ol className="rc-findings rc-ruled">
        {concerns.map((concern) => (
          <ConcernItem key={`${concern.title} ${concern.reason}`} {...concern} />
        ))}
        {concerns.length === 0 && (
          <li>
            <StatusIcon status="success" says="Well" />
            <div>Nothing is known to need a person now.</div>
          </li>
        )}
        {unseen.length > 0 && (
          <li className="rc-subtle">
            <StatusIcon status="none" says="Not known" />
            <div>Your role does not show {unseen.join(" or ")}, so this list may be short.</div>
          </li>
        )}
      </ol>
    </Panel>
  );
}

function ConcernItem({ severity, title, detail, reason, hosts, count, screen }: Concern): ReactNode {
  return (
    <li>
      <StatusIcon status={severity} says={SEVERITIES[severity]} />
      <div>
        <div className="rc-inline">
          <strong>{title}</strong>
          {reason && <Label isCompact>{reason}</Label>}
        </div>
        {detail && <p className="rc-subtle">{detail}</p>}
        {(hosts.length > 0 || screen) && (
          <p className="rc-inline">
            {hosts.map((name) => (
              <HostLink key={name} name={name} />
            ))}
            {count > hosts.length && <span className="rc-subtle">and {number(count - hosts.length)} more</span>}
            {screen && (
              <a className="rc-link rc-onward" href={linkTo(screen, screen === "racks" ? { attention: "1" } : {})}>
                {ONWARD[screen]}
              </a>
            )}
          </p>
        )}
      </div>
    </li>
  );
}

const CHECKS: Readonly<Record<CheckView["state"], [Status, string]>> = {
  fail: ["danger", "Fails"],
  warn: ["warning", "Warns"],
  ok: ["success", "Passes"],
  skipped: ["none", "Skipped"],
};

function Doctor(): ReactNode {
  const checkup = useFleet((fleet) => fleet.checkup);
  const at = valueOf(checkup)?.at;
  const rank = ({ state }: CheckView) => Object.keys(CHECKS).indexOf(state);
  const canAsk = useFleet(isLive);
  const aside = checkup && (
    <>
      {at && (
        <span className="rc-subtle rc-small">
          Checked <Time at={at} />
        </span>
      )}
      <Button variant="link" size="sm" isDisabled={!canAsk} onClick={() => void ask("check", {})}>
        Check again
      </Button>
    </>
  );
  return (
    <Panel title="What doctor finds" aside={aside}>
      <Loaded part={checkup} what="doctor's checks">
        {({ checks }) => (
          <ul className="rc-findings rc-named">
            {checks
              .toSorted((a, b) => rank(a) - rank(b))
              .map(({ name, state, message, problems, count }) => (
                <li key={name}>
                  <StatusIcon status={CHECKS[state][0]} says={CHECKS[state][1]} />
                  <strong>{name}</strong>
                  <div>
                    {problems.map((problem, index) => (
                      <p key={index}>{problem}</p>
                    ))}
                    {count > problems.length && <p>and {number(count - problems.length)} more</p>}
                    <p className="rc-subtle">{count > 0 ? `→ ${message}` : message}</p>
                  </div>
                </li>
              ))}
          </ul>
        )}
      </Loaded>
    </Panel>
  );
}
