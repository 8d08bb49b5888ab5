import type { Address } from "../net/address.ts";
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
}

/** Nobody has approved or denied it, and no signer has failed on it. */
export function isPending(csr: Csr): boolean {
  return !csr.status?.conditions?.length;
}
