/** Every action goes through here: it shows the command's plan, asks, and then says what happened. */
import { Alert, Button, Form, Modal, ModalBody, ModalFooter, ModalHeader, Skeleton } from "@patternfly/react-core";
import { type ReactNode, useEffect, useRef, useState } from "react";
import type { Part, PlanView, Report } from "../../view/model.ts";
import { valueOf } from "../../view/part.ts";
import { ask } from "../data/api.ts";
import { FailureAlert } from "../parts/failure.tsx";

interface Request {
  readonly path: string;
  readonly body: object;
}

interface PlanDialogProps {
  readonly title: string;
  readonly verb: string;
  readonly isHarmful: boolean;
  /** Unset until the form has what a plan needs. Each new one is planned again. */
  readonly request: Request | undefined;
  readonly onClose: () => void;
  readonly children: ReactNode;
}

/** Spares the cluster a plan for each letter that is typed. */
const SETTLE_MS = 150;

export function PlanDialog({ title, verb, isHarmful, request, onClose, children }: PlanDialogProps): ReactNode {
  const plan = usePlan(request);
  const [outcome, setOutcome] = useState<Part<Report> | "working">();
  const id = valueOf(plan)?.id;
  const isWorking = outcome === "working";
  const isOver = outcome !== undefined && !isWorking;
  const leave = useRef<HTMLButtonElement>(null);
  useEffect(() => {
    if (isOver) leave.current?.focus();
  }, [isOver]);

  async function carryOut(): Promise<void> {
    setOutcome("working");
    setOutcome(await ask<Report>("carry-out", { id }));
  }

  return (
    <Modal
      isOpen
      variant="medium"
      position="top"
      aria-labelledby="dialog-title"
      onClose={isWorking ? undefined : onClose}
    >
      <ModalHeader
        title={title}
        labelId="dialog-title"
        titleIconVariant={isHarmful && !isOver ? "warning" : undefined}
      />
      <ModalBody className="rc-stack">
        {!isOver && (
          <Form className="rc-choices" onSubmit={(event) => event.preventDefault()} inert={isWorking}>
            {children}
          </Form>
        )}
        <div className="rc-stack" aria-live="polite">
          {isOver ? <Outcome outcome={outcome} /> : request && <Plan plan={plan} />}
        </div>
      </ModalBody>
      <ModalFooter>
        {!isOver && (
          <Button
            variant={isHarmful ? "danger" : "primary"}
            isAriaDisabled={id === undefined || isWorking}
            isLoading={isWorking || undefined}
            onClick={() => void carryOut()}
          >
            {verb}
          </Button>
        )}
        <Button ref={leave} variant={isOver ? "primary" : "link"} isDisabled={isWorking} onClick={onClose}>
          {isOver ? "Done" : "Cancel"}
        </Button>
      </ModalFooter>
    </Modal>
  );
}

/** Gives only the plan of this very request, so that nobody agrees to one that the form has outdated. */
function usePlan(request: Request | undefined): Part<PlanView> | undefined {
  const [made, setMade] = useState<{ request: Request; plan: Part<PlanView> }>();
  useEffect(() => {
    if (request === undefined) return undefined;
    const outdated = new AbortController();
    const make = async () => {
      const plan = await ask<PlanView>(request.path, request.body, outdated.signal);
      if (!outdated.signal.aborted) setMade({ request, plan });
    };
    const timer = setTimeout(() => void make(), SETTLE_MS);
    return () => {
      clearTimeout(timer);
      outdated.abort();
    };
  }, [request]);
  return made?.request === request ? made?.plan : undefined;
}

function Plan({ plan }: { plan: Part<PlanView> | undefined }): ReactNode {
  if (plan === undefined) return <Skeleton height="5rem" screenreaderText="Making the plan" />;
  if ("failure" in plan) return <FailureAlert title="This cannot be done" failure={plan.failure} />;
  const { id, lines, warnings } = plan.value;
  return (
    <>
      {warnings.length > 0 && (
        <Alert isInline variant="warning" title="Check this first" component="h2" className="rc-wrap">
          <Lines name="Warnings" lines={warnings} />
        </Alert>
      )}
      {id === undefined && <Alert isInline isPlain variant="info" title="There is nothing to do" component="h2" />}
      <Lines name="Plan" lines={lines} />
    </>
  );
}

function Outcome({ outcome }: { outcome: Part<Report> }): ReactNode {
  if ("failure" in outcome) return <FailureAlert title="This did not finish" failure={outcome.failure} />;
  const { lines, failures } = outcome.value;
  return (
    <>
      {failures.length === 0 ? (
        <Alert isInline isPlain variant="success" title="The plan was carried out" component="h2" />
      ) : (
        <Alert isInline variant="danger" title="Not all of the plan was carried out" component="h2">
          <Lines name="Failures" lines={failures} />
        </Alert>
      )}
      {lines.length > 0 && <Lines name="Report" lines={lines} />}
    </>
  );
}

function Lines({ name, lines }: { name: string; lines: readonly string[] }): ReactNode {
  return (
    <pre className="rc-lines" role="region" aria-label={name} tabIndex={0}>
      {lines.join("\n")}
    </pre>
  );
}
