/** How a Host's BMC is reached and recognised. Its password is in a Secret, and nowhere else. */
import * as v from "valibot";
import { BMC_ADDRESS, MAX_BMC_ADDRESS_LENGTH } from "../net/bmc-address.ts";
import { DNS_NAME, MAX_DNS_NAME_LENGTH } from "../net/dns-name.ts";
import { described } from "./fields.ts";

/** Holds the BMCs' Secrets and nothing else, so that reading them can be granted by itself. */
export const BMC_NAMESPACE = "rollcall-bmc";
export const DEFAULT_BMC_CREDENTIALS = "default";

export const CredentialsName = v.pipe(
  v.string(),
  v.maxLength(MAX_DNS_NAME_LENGTH),
  v.regex(DNS_NAME, "must be the name of a Secret: lower-case letters, digits, '-' and '.'"),
);

export const Bmc = v.object({
  address: described(
    "redfish://HOST[:PORT][/redfish/v1/Systems/ID], another of Metal3's Redfish forms, or a bare host.",
    v.pipe(v.string(), v.maxLength(MAX_BMC_ADDRESS_LENGTH), v.regex(BMC_ADDRESS)),
  ),
  credentialsName: v.optional(
    described(
      `The Secret in ${BMC_NAMESPACE} that holds username and password. Default: ${DEFAULT_BMC_CREDENTIALS}.`,
      CredentialsName,
    ),
  ),
  certificateFingerprint: v.optional(
    described(
      "The SHA-256 of the BMC's certificate, as openssl prints it. A BMC with any other certificate is refused.",
      v.pipe(v.string(), v.regex(/^([0-9A-Fa-f]{2}:){31}[0-9A-Fa-f]{2}$/)),
    ),
  ),
});
export type Bmc = v.InferOutput<typeof Bmc>;

/** Takes openssl's whole line, or the digits as a browser shows them. Gives upper-case pairs between colons. */
export function parseCertificateFingerprint(text: string): string | undefined {
  const digits = text.replace(/^\s*sha-?256( fingerprint)?[=:]/i, "").replace(/[:\s]/g, "");
  return /^[0-9a-f]{64}$/i.test(digits) ? digits.toUpperCase().replace(/..(?!$)/g, "$&:") : undefined;
}
