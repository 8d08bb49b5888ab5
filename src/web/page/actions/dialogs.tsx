/** The one dialog that is open. It lives outside the screens, because its action may take their rows away. */
import type { ReactNode } from "react";
import { Store, useStore } from "../data/store.ts";
import { ActionDialog, type Intent } from "./action-dialog.tsx";
import { InventoryDialog } from "./inventory-dialog.tsx";

const open = new Store<Intent | "apply" | undefined>(undefined);
let opener: Element | null = null;

export function openDialog(intent: Intent | "apply", from = document.activeElement): void {
  opener = from;
  open.set(intent);
}

function close(): void {
  open.set(undefined);
  requestAnimationFrame(() => {
    const target = opener?.isConnected ? opener : document.querySelector("main");
    if (target instanceof HTMLElement) target.focus();
  });
}

export function Dialogs(): ReactNode {
  const intent = useStore(open, (value) => value);
  if (intent === "apply") return <InventoryDialog onClose={close} />;
  return intent && <ActionDialog {...intent} onClose={close} />;
}
