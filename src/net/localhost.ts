import { firstLabel } from "./dns-name.ts";

export const LOCALHOST_LABELS: readonly string[] = ["localhost", "localhost4", "localhost6"];

/** Whether this is what a host calls itself when nothing has named it. systemd/rollcall-hostname has the same rule. */
export function isLocalhost(name: string): boolean {
  return LOCALHOST_LABELS.includes(firstLabel(name));
}
