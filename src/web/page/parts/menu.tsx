import { Badge, MenuToggle, Select, SelectList, SelectOption } from "@patternfly/react-core";
import { type ReactNode, useState } from "react";

interface MenuProps {
  readonly name: string;
  /** What the button says. Default: the name. */
  readonly text?: string;
  readonly options: readonly { readonly value: string; readonly text: ReactNode }[];
  /** A list makes it a menu of check boxes, which stays open. */
  readonly chosen: string | readonly string[];
  readonly onChoose: (value: string) => void;
}

export function Menu({ name, text = name, options, chosen, onChoose }: MenuProps): ReactNode {
  const [isOpen, setOpen] = useState(false);
  const isMultiple = typeof chosen !== "string";
  return (
    <Select
      role={isMultiple ? "menu" : "listbox"}
      isOpen={isOpen}
      isScrollable
      shouldFocusToggleOnSelect={!isMultiple}
      onOpenChange={setOpen}
      onSelect={(_, value) => {
        onChoose(String(value));
        setOpen(isMultiple);
      }}
      toggle={(ref) => (
        <MenuToggle
          ref={ref}
          isExpanded={isOpen}
          onClick={() => setOpen(!isOpen)}
          badge={isMultiple && chosen.length > 0 ? <Badge isRead>{chosen.length}</Badge> : undefined}
        >
          {text}
        </MenuToggle>
      )}
    >
      <SelectList aria-label={name}>
        {options.map(({ value, text: shown }) => (
          <SelectOption key={value} value={value} hasCheckbox={isMultiple} isSelected={[chosen].flat().includes(value)}>
            {shown}
          </SelectOption>
        ))}
      </SelectList>
    </Select>
  );
}
