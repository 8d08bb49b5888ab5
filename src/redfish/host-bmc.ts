/** From a Host to what it takes to speak to its BMC. */
import { BMC_REASONS } from "../api/bmc-reasons.ts";
import { type Bmc, DEFAULT_BMC_CREDENTIALS } from "../api/bmc.ts";
import type { Kube } from "../kube/client.ts";
import { type BmcAddress, parseBmcAddress } from "../net/bmc-address.ts";
import { BmcError, CertificateChanged } from "./bmc-error.ts";
import { readCredentials, type StoredCredentials } from "./credentials.ts";
import type { Access } from "./logins.ts";

export function addressOf(bmc: Bmc | undefined): BmcAddress {
  if (bmc === undefined) throw new BmcError("NoBmc", "the Host has no spec.bmc");
  const parsed = parseBmcAddress(bmc.address);
  if (!parsed.ok) throw new BmcError("NoBmc", `spec.bmc.address ${parsed.fault}`);
  return parsed.address;
}

export function secretOf(bmc: Bmc | undefined): string {
  return bmc?.credentialsName ?? DEFAULT_BMC_CREDENTIALS;
}

export async function accessTo(kube: Kube, bmc: Bmc | undefined): Promise<Access & { credentials: StoredCredentials }> {
  const address = addressOf(bmc);
  const credentials = await readCredentials(kube, secretOf(bmc));
  const pin = bmc?.certificateFingerprint;
  if (pin === undefined) throw new BmcError("CertificateNotPinned", "the BMC's certificate is not pinned");
  return { address, pin, credentials };
}

/** One line for an operator: what is wrong with a Host's BMC, and what to do. */
export function withRemedy(error: BmcError, host: string, bmc: Bmc | undefined): string {
  const values: Record<string, string> = {
    HOST: host,
    SECRET: secretOf(bmc),
    FINGERPRINT: error instanceof CertificateChanged ? error.presented : "",
  };
  const remedy = BMC_REASONS[error.reason].remedy.replace(/[A-Z]{4,}/g, (word) => values[word] ?? word);
  return `${error.message}; ${remedy}`;
}
