import { Checkbox, FormGroup, TextInput } from "@patternfly/react-core";
import { type ReactNode, useMemo, useState } from "react";
import type { HostAction, Wishes } from "../../view/model.ts";
import { number } from "../parts/layout.tsx";
import { CATALOGUE } from "./catalogue.ts";
import { PlanDialog } from "./plan-dialog.tsx";

export interface Intent {
  readonly action: HostAction;
  readonly names: readonly string[];
  readonly wishes?: Wishes | undefined;
}

export function ActionDialog({ action, names, wishes: given, onClose }: Intent & { onClose: () => void }): ReactNode {
  const { verb, title: words = verb, isHarmful, choices } = CATALOGUE[action];
  const [wishes, setWishes] = useState(given ?? {});
  const request = useMemo(() => ({ path: "plan", body: { action, names, wishes } }), [action, names, wishes]);
  const title = `${words} ${names.length === 1 ? names[0] : `${number(names.length)} hosts`}`;
  return (
    <PlanDialog {...{ title, verb, isHarmful, request, onClose }}>
      {choices.map(({ wish, label, flag }) =>
        wish === "serial" ? (
          names.length === 1 && (
            <FormGroup key={wish} label={label} fieldId={wish}>
              <TextInput
                id={wish}
                value={wishes.serial ?? ""}
                onChange={(_, serial) => setWishes({ ...wishes, serial: serial || undefined })}
              />
            </FormGroup>
          )
        ) : (
          <Checkbox
            key={wish}
            id={wish}
            label={
              <>
                {label} <span className="rc-code rc-subtle rc-nowrap">{flag}</span>
              </>
            }
            isChecked={wishes[wish] === true}
            onChange={(_, isOn) => setWishes({ ...wishes, [wish]: isOn })}
          />
        ),
      )}
    </PlanDialog>
  );
}
