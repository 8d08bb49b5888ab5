/** The checks of `rollcall doctor` that look at the fleet. Each gives one line for each host that fails it. */
import type { Host, Pin } from "../api/host.ts";
import type { ClusterNetwork } from "../api/objects.ts";
import type { Policy } from "../fleet/policy.ts";
import { checkInternalIP, checkName } from "../fleet/rules.ts";
import { activePin, stateOf } from "../host/state.ts";
import { parseAddress } from "../net/address.ts";

const HOUR_MS = 60 * 60_000;
/** Kubelet renews a 30-day certificate with at least three days left. */
const NEAR_EXPIRY_MS = 48 * HOUR_MS;
/** A cluster's first certificates last only a day, and are renewed with at least this much left. */
const FIRST_DAY_NEAR_EXPIRY_MS = 2 * HOUR_MS;
/** Agents check in daily, and the time is kept to the hour. */
const QUIET_AFTER_MS = 26 * HOUR_MS;
const ENCAPSULATION_BYTES: Readonly<Record<string, number>> = { OVNKubernetes: 100, OpenShiftSDN: 50 };

export function outsidePolicy(nodes: readonly { name: string; address: string }[], policy: Policy): string[] {
  return nodes.flatMap(({ name, address: text }) => {
    const address = parseAddress(text);
    const refusal = (address && checkInternalIP(address, policy)) ?? checkName(name, policy);
    return refusal === undefined ? [] : `${name}: ${refusal.message}`;
  });
}

export function tooSmallMtu(hosts: readonly Host[], network: ClusterNetwork | undefined): string[] {
  const { clusterNetworkMTU = 0, networkType = "" } = network?.status ?? {};
  const needed = clusterNetworkMTU && clusterNetworkMTU + (ENCAPSULATION_BYTES[networkType] ?? 0);
  return hosts.flatMap(({ metadata, spec, status }) =>
    spec?.role !== "Bastion" && (status?.mtu ?? Infinity) < needed
      ? `${metadata.name}: MTU ${status?.mtu}, needs ${needed}`
      : [],
  );
}

export function nearExpiry(hosts: readonly Host[], now: Date): string[] {
  return active(hosts).flatMap(({ metadata, status, pin }) => {
    const isFirstDay = now.getTime() - Date.parse(pin.admittedAt) < 24 * HOUR_MS;
    const limit = now.getTime() + (isFirstDay ? FIRST_DAY_NEAR_EXPIRY_MS : NEAR_EXPIRY_MS);
    const ends = { client: status?.clientCertificateExpiresAt, serving: status?.servingCertificateExpiresAt };
    return Object.entries(ends).flatMap(([kind, end]) =>
      Date.parse(end ?? "") < limit ? `${metadata.name}: the ${kind} certificate ends at ${end}` : [],
    );
  });
}

export function goneQuiet(hosts: readonly Host[], now: Date): string[] {
  return active(hosts).flatMap(({ metadata, status, pin }) => {
    const last = status?.lastCheckIn ?? pin.admittedAt;
    return now.getTime() - Date.parse(last) > QUIET_AFTER_MS ? `${metadata.name}: last checked in at ${last}` : [];
  });
}

function active(hosts: readonly Host[]): (Host & { pin: Pin })[] {
  return hosts.flatMap((host) => {
    const pin = activePin(stateOf({ host }));
    return pin === undefined ? [] : { ...host, pin };
  });
}
