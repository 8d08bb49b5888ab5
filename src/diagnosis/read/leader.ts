import { CONTROLLER_NAME, NAMESPACE } from "../../api/names.ts";
import { LEASES } from "../../api/resources.ts";
import type { Kube } from "../../kube/client.ts";

/** Twice the Lease's duration, which leaves room for a leader's clock that is a little off. */
const LEASE_STALE_AFTER_MS = 30_000;

/** The pod or workstation whose controller leads, if any does. */
export async function leaderOf(kube: Kube): Promise<string | undefined> {
  const lease = await kube.get(LEASES, { namespace: NAMESPACE, name: CONTROLLER_NAME });
  const { holderIdentity, renewTime = "" } = lease?.spec ?? {};
  const isRenewed = kube.transport.serverNow().getTime() - Date.parse(renewTime) < LEASE_STALE_AFTER_MS;
  return holderIdentity && isRenewed ? holderIdentity.split("_")[0] : undefined;
}
