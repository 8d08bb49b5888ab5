import { Alert, List, ListItem, Skeleton } from "@patternfly/react-core";
import type { ReactNode } from "react";
import type { Failure, Part } from "../../view/model.ts";

export function FailureAlert({ title, failure }: { title: string; failure: Failure }): ReactNode {
  const { message, problems, isForbidden } = failure;
  return (
    <Alert isInline variant={isForbidden ? "info" : "danger"} title={title} component="h3" className="rc-wrap">
      <p>{message}</p>
      {problems.length > 0 && (
        <List>
          {problems.map((problem, index) => (
            <ListItem key={index}>{problem}</ListItem>
          ))}
        </List>
      )}
      {isForbidden && <p>Ask a cluster administrator for that right.</p>}
    </Alert>
  );
}

interface LoadedProps<T> {
  readonly part: Part<T> | undefined;
  /** In words that follow "cannot read". */
  readonly what: string;
  readonly children: (value: T) => ReactNode;
}

/** Shows a part once it has been read, or else why it could not be. */
export function Loaded<T>({ part, what, children }: LoadedProps<T>): ReactNode {
  if (part === undefined) return <Skeleton height="4rem" screenreaderText={`Reading ${what}`} />;
  if ("value" in part) return children(part.value);
  const title = part.failure.isForbidden ? `Your role does not show ${what}` : `Cannot read ${what}`;
  return <FailureAlert title={title} failure={part.failure} />;
}
