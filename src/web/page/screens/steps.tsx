/** The lines of `rollcall explain`. */
import { Alert } from "@patternfly/react-core";
import type { ReactNode } from "react";
import type { Finding } from "../../../diagnosis/findings.ts";
import { Remedy } from "../parts/layout.tsx";
import { type Status, StatusIcon } from "../parts/status-icon.tsx";

const MARKS: Readonly<Record<Finding["state"], [Status, string]>> = {
  ok: ["success", "Done"],
  skipped: ["none", "Skipped"],
  note: ["info", "Note"],
  blocked: ["danger", "Blocked"],
};

export function Steps({ name, findings }: { name: string; findings: readonly Finding[] }): ReactNode {
  const blocker = findings.find((finding) => finding.state === "blocked");
  // Each label has a line in the panel below, so here they count as one step.
  const isLabel = ({ step, state }: Finding) => step === "labels" && state === "ok";
  const labels = findings.filter(isLabel);
  const steps = findings.flatMap((finding) => {
    if (!isLabel(finding)) return finding;
    return finding === labels[0] ? { ...finding, message: `${labels.length} from the sources below` } : [];
  });
  return (
    <div className="rc-stack">
      {blocker === undefined ? (
        <Alert isInline variant="success" title={`Nothing blocks ${name}`} component="h3" />
      ) : (
        <Alert isInline variant="warning" title={`${name} is blocked at "${blocker.step}"`} component="h3">
          <p>To fix it:</p>
          <Remedy text={blocker.remedy} />
        </Alert>
      )}
      <ol className="rc-findings rc-named rc-steps">
        {steps.map((finding, index) => (
          <li key={index} className={finding.state === "skipped" ? "rc-subtle" : undefined}>
            <StatusIcon status={MARKS[finding.state][0]} says={MARKS[finding.state][1]} />
            <strong>{finding.step}</strong>
            <div>
              {finding.state === "blocked" && <strong>{finding.reason}: </strong>}
              {finding.message}
            </div>
          </li>
        ))}
      </ol>
    </div>
  );
}
