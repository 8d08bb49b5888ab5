import { FormGroup, FormHelperText, HelperText, HelperTextItem } from "@patternfly/react-core";
import { type ReactNode, useMemo, useState } from "react";
import { PlanDialog } from "./plan-dialog.tsx";

export function InventoryDialog({ onClose }: { onClose: () => void }): ReactNode {
  const [file, setFile] = useState<File>();
  const request = useMemo(
    () => file && { path: `inventory?${new URLSearchParams({ file: file.name })}`, body: file },
    [file],
  );
  return (
    <PlanDialog title="Apply an inventory" verb="Apply" isHarmful={false} request={request} onClose={onClose}>
      <FormGroup label="Inventory file" fieldId="inventory">
        <input id="inventory" type="file" className="rc-file" onChange={({ target }) => setFile(target.files?.[0])} />
        <FormHelperText>
          <HelperText>
            <HelperTextItem>
              Any file that "rollcall inventory apply" takes. You see what would change before anything does.
            </HelperTextItem>
          </HelperText>
        </FormHelperText>
      </FormGroup>
    </PlanDialog>
  );
}
