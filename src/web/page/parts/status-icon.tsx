import { Icon } from "@patternfly/react-core";
import type { ReactNode } from "react";
import * as icons from "./icons.ts";

const SHAPES = {
  success: icons.CheckCircleIcon,
  warning: icons.ExclamationTriangleIcon,
  danger: icons.ExclamationCircleIcon,
  info: icons.InfoCircleIcon,
  none: icons.MinusCircleIcon,
};

export type Status = keyof typeof SHAPES;

export function StatusIcon({ status, says }: { status: Status; says: string }): ReactNode {
  const Shape = SHAPES[status];
  return (
    <Icon status={status === "none" ? undefined : status} className={`rc-icon-${status}`} role="img" aria-label={says}>
      <Shape />
    </Icon>
  );
}
