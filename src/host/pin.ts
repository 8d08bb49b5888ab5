/** The pin's fields in a Host's status. Whether a pin still holds is for `state.ts` to say. */
import { type Host, type HostStatus, Pin } from "../api/host.ts";

const PIN_FIELDS = Object.keys(Pin.entries) as (keyof Pin)[];

export function recordedPin(host: Host | undefined): Pin | undefined {
  const status = host?.status;
  if (status?.keyFingerprint === undefined || !status.admittedBy || !status.admittedAt) return undefined;
  const pin: Record<string, unknown> = {};
  for (const field of PIN_FIELDS) pin[field] = status[field];
  return pin as Pin;
}

/** A status with this pin in place of the one that it had. */
export function withPin(status: HostStatus | undefined, pin: Pin | undefined): HostStatus {
  const rest = Object.entries(status ?? {}).filter(([field]) => !(field in Pin.entries));
  const isNewKey = status?.keyFingerprint !== pin?.keyFingerprint;
  return { ...Object.fromEntries(rest), ...(isNewKey && { inHistory: undefined }), ...pin };
}

/** The pin, while the history may lack its admission. */
export function unrecordedPin(host: Host | undefined): Pin | undefined {
  return host?.status?.inHistory ? undefined : recordedPin(host);
}
