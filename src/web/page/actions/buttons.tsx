/** The ways to begin an action. None is shown without the right to it, and none works while the page is not live. */
import { Button, Dropdown, DropdownItem, DropdownList, MenuToggle } from "@patternfly/react-core";
import { type ReactNode, type RefObject, useRef, useState } from "react";
import type { HostAction, Row, Wishes } from "../../view/model.ts";
import { isLive, useActions, useFleet } from "../data/feed.ts";
import { UploadIcon } from "../parts/icons.ts";
import { CATALOGUE, isPower } from "./catalogue.ts";
import { openDialog } from "./dialogs.tsx";

export function ApplyButton({ variant }: { variant: "primary" | "secondary" }): ReactNode {
  const canAct = useFleet(isLive);
  if (!useActions().includes("apply")) return undefined;
  return (
    <Button variant={variant} icon={<UploadIcon />} isDisabled={!canAct} onClick={() => openDialog("apply")}>
      Apply an inventory
    </Button>
  );
}

interface ActionButtonProps {
  readonly action: HostAction;
  readonly name: string;
  readonly wishes?: Wishes;
  readonly text: string;
}

export function ActionButton({ action, name, wishes, text }: ActionButtonProps): ReactNode {
  const canAct = useFleet(isLive);
  if (!useActions().includes(action)) return undefined;
  return (
    <Button
      variant="secondary"
      size="sm"
      isDisabled={!canAct}
      onClick={() => openDialog({ action, names: [name], wishes })}
    >
      {text}
    </Button>
  );
}

interface ActionMenuProps {
  readonly rows: readonly Row[];
  readonly text: string;
  readonly isAtEnd?: boolean;
}

export function ActionMenu({ rows, text, isAtEnd }: ActionMenuProps): ReactNode {
  const [isOpen, setOpen] = useState(false);
  const toggle = useRef<HTMLButtonElement>(null);
  const canAct = useFleet(isLive) && rows.length > 0;
  const actions = useActions()
    .filter((action) => action !== "apply")
    .filter((action) => !isPower(action) || rows.some(({ hasBmc }) => hasBmc));
  if (actions.length === 0) return undefined;
  const begin = (action: HostAction) => {
    setOpen(false);
    openDialog({ action, names: rows.map(({ name }) => name) }, toggle.current);
  };
  const button = (
    <MenuToggle
      ref={toggle}
      variant="primary"
      isExpanded={isOpen}
      isDisabled={!canAct}
      onClick={() => setOpen(!isOpen)}
    >
      {text}
    </MenuToggle>
  );
  return (
    <Dropdown
      isOpen={isOpen && canAct}
      onOpenChange={setOpen}
      shouldFocusFirstItemOnOpen
      popperProps={{ position: isAtEnd ? "end" : "start", preventOverflow: true }}
      toggle={{ toggleNode: button, toggleRef: toggle as RefObject<HTMLButtonElement> }}
    >
      <DropdownList>
        {actions.map((action) => (
          <DropdownItem key={action} description={CATALOGUE[action].help} onClick={() => begin(action)}>
            {CATALOGUE[action].verb}
          </DropdownItem>
        ))}
      </DropdownList>
    </Dropdown>
  );
}
