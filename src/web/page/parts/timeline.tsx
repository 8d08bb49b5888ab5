import type { ReactNode } from "react";
import type { Entry } from "../../view/model.ts";
import { Time } from "./time.tsx";

export function Timeline({ entries, ifEmpty }: { entries: readonly Entry[]; ifEmpty: string }): ReactNode {
  if (entries.length === 0) return <p className="rc-subtle">{ifEmpty}</p>;
  return (
    <ol className="rc-timeline">
      {entries.map(({ at, what, message, by }, index) => (
        <li key={entries.length - index}>
          <div>
            <strong>{what}</strong>{" "}
            <span className="rc-subtle rc-small">
              {by && `by ${by}, `}
              <Time at={at} />
            </span>
          </div>
          <div className="rc-wrap">{message}</div>
        </li>
      ))}
    </ol>
  );
}
