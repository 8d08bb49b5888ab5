/** The fields that limit which addresses and names a host may claim. */
import * as v from "valibot";
import { DNS_NAME, MAX_DNS_NAME_LENGTH } from "../net/dns-name.ts";
import { described, openApi, text, Time } from "./fields.ts";

export const MAX_LISTED_ADDRESSES = 8;
export const MAX_CLUSTER_ADDRESSES = 256;

const Address = v.pipe(v.string(), v.maxLength(45), openApi({ anyOf: [{ format: "ipv4" }, { format: "ipv6" }] }));
const Domain = v.pipe(v.string(), v.maxLength(MAX_DNS_NAME_LENGTH), v.regex(DNS_NAME));

export const ListedAddresses = v.pipe(v.array(Address), v.maxLength(MAX_LISTED_ADDRESSES));

export const ClaimRecord = v.object({
  domain: v.optional(described("Unless the policy has domains, the host's names must lie in this one.", Domain)),
  recent: described(
    "The addresses that the host was newly given in the last day.",
    v.array(v.object({ address: described("The address.", Address), at: described("When it was given.", Time) })),
  ),
  approvedAt: v.optional(described("The time of the last claimApproval that was carried out.", Time)),
});
export type ClaimRecord = v.InferOutput<typeof ClaimRecord>;

export const ClaimApproval = v.object({
  domain: v.optional(described("The domain to pin. Without one, the count of new addresses starts again.", Domain)),
  at: described("When it was approved. An approval counts once.", Time),
  by: described("The user whose command this was.", text(512)),
});
export type ClaimApproval = v.InferOutput<typeof ClaimApproval>;

const ClusterAddress = v.object({
  address: described("The address.", Address),
  name: described("The name that resolved to it.", Domain),
  owner: v.optional(described("The name in its PTR record. A host of that name may claim it.", Domain)),
  seenAt: described("When the name last resolved to it, to within half a day.", Time),
});
export type ClusterAddress = v.InferOutput<typeof ClusterAddress>;

export const ClusterLookup = v.object({
  domain: described("The cluster's domain.", Domain),
  addresses: described(
    "The addresses that are reserved.",
    v.pipe(v.array(ClusterAddress), v.maxLength(MAX_CLUSTER_ADDRESSES)),
  ),
});
export type ClusterLookup = v.InferOutput<typeof ClusterLookup>;
