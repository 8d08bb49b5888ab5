import { createPrivateKey, X509Certificate } from "node:crypto";

export interface CertificateSummary {
  readonly commonName: string | undefined;
  readonly expiresAt: Date;
  /** As the API server names it in a request's user. */
  readonly credentialID: string;
}

/** The first certificate in PEM or DER, whatever follows it, or nothing if there is none. */
export function parseCertificate(bytes: string | Buffer): X509Certificate | undefined {
  try {
    return new X509Certificate(bytes);
  } catch {
    return undefined;
  }
}

/** Describes the first certificate in a PEM file, or gives nothing if there is none. */
export function readCertificate(pem: string | Buffer): CertificateSummary | undefined {
  const certificate = parseCertificate(pem);
  if (certificate === undefined) return undefined;
  const { subject, validTo, fingerprint256 } = certificate;
  const credentialID = `X509SHA256=${fingerprint256.replaceAll(":", "").toLowerCase()}`;
  return { credentialID, commonName: /^CN=(.*)$/m.exec(subject)?.[1], expiresAt: new Date(validTo) };
}

/** Whether a PEM file holds a certificate together with its own private key. */
export function isKeyPair(pem: string): boolean {
  try {
    return new X509Certificate(pem).checkPrivateKey(createPrivateKey(pem));
  } catch {
    return false;
  }
}
