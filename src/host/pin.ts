/** The pin's fields in a Host's status. Whether a pin still holds is for `state.ts` to say. */
import { type Host, type HostStatus, Pin } from "../api/host.ts";

export function recordedPin(host: Host | undefined): Pin | undefined {
  const { keyFingerprint, hardwareDigests, admittedBy, admittedAt, nodeName, replacementID } = host?.status ?? {};
  if (keyFingerprint === undefined || admittedBy === undefined || admittedAt === undefined) return undefined;
  return { keyFingerprint, hardwareDigests, admittedBy, admittedAt, nodeName, replacementID };
}

/** A status with this pin in place of the one that it had. */
export function withPin(status: HostStatus | undefined, pin: Pin | undefined): HostStatus {
  const rest = Object.entries(status ?? {}).filter(([field]) => !(field in Pin.entries));
  return { ...Object.fromEntries(rest), ...pin };
}
