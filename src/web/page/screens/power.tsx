import { Button } from "@patternfly/react-core";
import { type ReactNode, useState } from "react";
import type { Part, PlanView, Report } from "../../view/model.ts";
import { ActionButton } from "../actions/buttons.tsx";
import { openDialog } from "../actions/dialogs.tsx";
import { ask } from "../data/api.ts";
import { useClock } from "../data/clock.ts";
import { isLive, useActions, useFleet } from "../data/feed.ts";
import { FailureAlert } from "../parts/failure.tsx";
import { Time } from "../parts/time.tsx";

/** It speaks to the BMC only when it is told to: a wrong password that is sent again and again locks the account. */
export function Power({ name }: { name: string }): ReactNode {
  const [reading, setReading] = useState<Part<Report> | "reading">();
  const canAct = useFleet(isLive);
  if (!useActions().includes("powerStatus")) return <p className="rc-subtle">Your role does not reach BMCs.</p>;

  async function read(): Promise<Part<Report> | undefined> {
    const intent = { action: "powerStatus", names: [name], wishes: {} } as const;
    const plan = await ask<PlanView>("plan", intent);
    if ("failure" in plan) return plan;
    if (plan.value.isRoutine) return ask<Report>("carry-out", { id: plan.value.id });
    // Trusting a BMC's certificate for the first time is a decision.
    openDialog(intent);
    return undefined;
  }

  return (
    <>
      <div className="rc-inline">
        <Button
          variant="secondary"
          size="sm"
          isAriaDisabled={!canAct || reading === "reading"}
          onClick={() => {
            setReading("reading");
            void read().then(setReading);
          }}
        >
          Read the power
        </Button>
        <ActionButton action="powerOn" name={name} text="On" />
        <ActionButton action="powerOff" name={name} text="Off" />
        <ActionButton action="powerCycle" name={name} text="Cycle" />
      </div>
      <div aria-live="polite">{reading === "reading" ? "Asking the BMC…" : reading && <Reading part={reading} />}</div>
    </>
  );
}

function Reading({ part }: { part: Part<Report> }): ReactNode {
  const [at] = useState(new Date(useClock((now) => now)).toISOString());
  if ("failure" in part) return <FailureAlert title="The power is unknown" failure={part.failure} />;
  const { lines, failures } = part.value;
  if (failures.length > 0) {
    return (
      <FailureAlert
        title="The power is unknown"
        failure={{ message: failures.join(" "), problems: [], isForbidden: false }}
      />
    );
  }
  return (
    <p className="rc-wrap">
      <strong>{lines.join(" ")}</strong>{" "}
      <span className="rc-subtle">
        Read <Time at={at} />.
      </span>
    </p>
  );
}
