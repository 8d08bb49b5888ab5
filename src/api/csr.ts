import type { Address } from "../net/address.ts";
import { CLIENT_SIGNER, NODE_USER_PREFIX } from "./names.ts";
import type { Csr } from "./objects.ts";

/** What a PKCS#10 request asks for. */
export interface CsrContent {
  readonly ok: true;
  readonly commonName: string;
  readonly dnsNames: readonly string[];
  readonly addresses: readonly Address[];
}

/** A CSR as the controller keeps it: the certificate is dropped once its end is known. */
export interface TrackedCsr extends Csr {
  readonly certificateExpiresAt?: string | undefined;
  /** For a node's client certificate, whether kubelet's or its network's: the node's name, and the certificate's ID. */
  readonly certifiedNode?: string | undefined;
  readonly certificateID?: string | undefined;
  /** The ID of the certificate with which it was filed. */
  readonly requesterID?: string | undefined;
}

/** Nobody has approved or denied it, and no signer has failed on it. */
export function isPending(csr: Csr): boolean {
  return !csr.status?.conditions?.length;
}

export const APPROVAL_REASONS = { controller: "RollcallApproved", recovery: "RollcallRecovery" } as const;

export function approvalReason(csr: Csr): string {
  return csr.status?.conditions?.find(({ type }) => type === "Approved")?.reason ?? "";
}

/** Whether it is for kubelet's client certificate, and was approved neither by Rollcall nor as a kubelet's renewal. */
export function isApprovedByOthers(csr: Csr): boolean {
  const { signerName, username = "" } = csr.spec;
  if (signerName !== CLIENT_SIGNER || !csr.status?.conditions?.some(({ type }) => type === "Approved")) return false;
  const reason = approvalReason(csr);
  const isRenewal = reason === "AutoApproved" && username.startsWith(NODE_USER_PREFIX);
  return !isRenewal && !Object.values<string>(APPROVAL_REASONS).includes(reason);
}
