/** The agent's own choice of an address, for a host on which nothing says what kubelet will use. */
import { type Address, type Family, familyOf, unusableRange } from "../../src/net/address.ts";
import { isInNetwork } from "../../src/net/network.ts";
import type { DefaultRoute, LinkAddress } from "./kernel-network.ts";

/** OVN puts its masquerade address on the bridge that has the default route. */
const OVN_MASQUERADE = "fd69::/112";

/** As nodeip-configuration does: on the link of the best default route, preferring the gateway's subnet. */
export function chooseAddress(
  family: Family,
  links: readonly LinkAddress[],
  routes: readonly DefaultRoute[],
): Address | undefined {
  const usable = links.filter(
    ({ address, isUnstable }) =>
      familyOf(address) === family && !isUnstable && !unusableRange(address) && !isInNetwork(address, OVN_MASQUERADE),
  );
  // A family with no default route of its own goes with the link that has the other's.
  const bestFirst = routes.toSorted(
    (a, b) => Number(b.family === family) - Number(a.family === family) || a.metric - b.metric,
  );
  for (const { link, gateway } of bestFirst) {
    const onLink = usable.filter((entry) => entry.link === link);
    // The kernel lists IPv4 addresses oldest first and IPv6 addresses newest first. The oldest is the host's own.
    const oldestFirst = family === "IPv4" ? onLink : onLink.toReversed();
    const chosen = oldestFirst.find(({ cidr }) => isInNetwork(gateway, cidr)) ?? oldestFirst[0];
    if (chosen !== undefined) return chosen.address;
  }
  return undefined;
}
