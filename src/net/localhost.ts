/** Whether this is what a host calls itself when nothing has named it. systemd/rollcall-hostname has the same rule. */
export function isLocalhost(name: string): boolean {
  return /^localhost[46]?(\.|$)/.test(name);
}
