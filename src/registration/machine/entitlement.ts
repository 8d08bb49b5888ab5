/** Whether an address or a name that is free may go to this claimant: by what is listed, and by its earlier claims. */
import type { Host } from "../../api/host.ts";
import { addressesOfType, type NodeAddress } from "../../api/objects.ts";
import { type Refusal, refuse } from "../../api/refusal.ts";
import { canonical, type Claim } from "../../fleet/claim.ts";
import type { Fleet } from "../../fleet/fleet.ts";
import {
  checkDomain,
  checkPace,
  heldAddresses,
  type Holder,
  isFirstClaim,
  isUnlisted,
  listedAddresses,
} from "../../host/claims.ts";
import { isProvedMaster } from "../../host/role.ts";
import type { Address } from "../../net/address.ts";
import { firstLabel } from "../../net/dns-name.ts";

/** An ExternalIP is an administrator's wish, so its own Host need not list it. */
export function checkListed(entry: NodeAddress, host: Host | undefined, fleet: Fleet): Refusal | undefined {
  const address = canonical(entry);
  if (entry.type === "InternalIP" && isUnlisted(address, host)) {
    return refuse("AddressNotListed", `${address} is not among its addresses [${host?.spec?.addresses?.join(", ")}]`);
  }
  const listers = fleet.hostsListing(address).map(({ metadata }) => metadata.name);
  const [holder] = listers;
  if (holder === undefined || listers.includes(host?.metadata.name ?? "")) return undefined;
  return { ...refuse("AddressInUse", `${address} is listed for Host ${holder}`), holder };
}

/** For an admitted host, which writes its own claim. What an operator can approve comes last. */
export function checkEntitled(claim: Claim, holder: Holder, fleet: Fleet, now: Date): Refusal | undefined {
  return (
    claim.internalIPs.map((address) => checkNotClusters(address, holder, fleet)).find(Boolean) ??
    (fleet.policy.domains.length === 0 ? checkDomain(claim, holder) : undefined) ??
    checkPace(claim, holder, now)
  );
}

function checkNotClusters(address: Address, holder: Holder, fleet: Fleet): Refusal | undefined {
  if (isVouchedFor(address, holder, fleet)) return undefined;
  const { clusterAddresses } = fleet.policy;
  if (clusterAddresses === undefined) return refuse("AwaitingLookup");
  const entry = clusterAddresses.find((each) => each.address === address);
  if (entry === undefined || firstLabel(entry.owner ?? "") === firstLabel(holder.host.metadata.name)) return undefined;
  return refuse("ClusterAddress", `${entry.name} resolves to ${address}`);
}

/** On a single node, and with round-robin DNS, the cluster's names resolve to its nodes' own addresses. */
function isVouchedFor(address: Address, holder: Holder, fleet: Fleet): boolean {
  const { host, pin } = holder;
  const node = fleet.node(pin.nodeName ?? "");
  // A kubelet writes its Node's addresses and labels, so they count only for what the node was when it was adopted.
  const wasRunningThere =
    pin.admittedBy === "Adoption" && isFirstClaim(holder) && addressesOfType(node, "InternalIP").includes(address);
  return (
    [...heldAddresses(holder), ...listedAddresses(host)].includes(address) ||
    wasRunningThere ||
    isProvedMaster(host, undefined)
  );
}
