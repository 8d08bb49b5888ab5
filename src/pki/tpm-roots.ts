/** Whether the operator's `tpmRoots` certify an endorsement key. */
import type { KeyObject, X509Certificate } from "node:crypto";
import { quote, type Refusal, refuse } from "../api/refusal.ts";
import { parseCertificate } from "./certificate.ts";
import { endorsementSpki } from "./tpm-binding.ts";
import type { TpmClaim } from "./tpm-challenger.ts";

const PEM_CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

/** Dates are not checked: an endorsement certificate is written once, in the factory, and nobody renews it. */
export class TpmRoots {
  readonly pem: string;
  /** The self-signed authorities, and every other authority that chains to one of them. */
  readonly #trusted: Set<X509Certificate>;
  /** Why some or all of the text certifies nothing. */
  readonly problems: readonly string[];

  constructor(pem: string) {
    this.pem = pem;
    const listed = (pem.match(PEM_CERTIFICATE) ?? []).map(parseCertificate);
    const authorities = listed.flatMap((one) => (one?.ca ? [one] : []));
    this.#trusted = new Set(authorities.filter((one) => isIssuedBy(one, one)));
    // Iterating over a Set also visits what is added meanwhile.
    for (const issuer of this.#trusted) {
      for (const one of authorities) if (!this.#trusted.has(one) && isIssuedBy(one, issuer)) this.#trusted.add(one);
    }
    const problems = listed.flatMap((one, index) => {
      if (one !== undefined && this.#trusted.has(one)) return [];
      const fault = one?.ca ? "does not chain to a root in the list" : "is not an authority's";
      return `certificate ${index + 1} in tpmRoots ${one === undefined ? "cannot be read" : fault}`;
    });
    this.problems = listed.length === 0 ? ["tpmRoots holds no PEM certificate"] : problems;
  }

  check({ modulus, certificate: der }: Pick<TpmClaim, "modulus" | "certificate">): Refusal | undefined {
    const certificate = der && parseCertificate(der);
    if (certificate === undefined) return refuse("TPMUntrusted", "the TPM has no certificate for its RSA key");
    if (![...this.#trusted].some((issuer) => isIssuedBy(certificate, issuer))) {
      return refuse("TPMUntrusted", `tpmRoots does not certify the issuer ${quote(certificate.issuer ?? "")}`);
    }
    return certifies(certificate, modulus) ? undefined : refuse("TPMUntrusted", "the certificate is another key's");
  }
}

function isIssuedBy(certificate: X509Certificate, issuer: X509Certificate): boolean {
  const key = certificate.issuer === issuer.subject ? keyOf(issuer) : undefined;
  return key !== undefined && certificate.verify(key);
}

function certifies(certificate: X509Certificate, modulus: Buffer): boolean {
  return keyOf(certificate)?.export({ format: "der", type: "spki" }).equals(endorsementSpki(modulus)) ?? false;
}

/** A certificate can be read although OpenSSL does not know its kind of key. */
function keyOf(certificate: X509Certificate): KeyObject | undefined {
  try {
    return certificate.publicKey;
  } catch {
    return undefined;
  }
}
