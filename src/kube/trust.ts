/** Which servers to believe. It follows Go, so that a kubeconfig that suits `oc` suits us. */
import { X509Certificate } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { isIP } from "node:net";
import tls, { type PeerCertificate, type SecureContext, type SecureContextOptions } from "node:tls";

/** Where Debian, Fedora, SUSE and Alpine keep the authorities that the system trusts. */
const SYSTEM_BUNDLES = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/ssl/cert.pem",
];

/** An intermediate may be the only authority. With none at all, the system's are used. */
export function secureContextFor({ ca, cert, key }: Pick<SecureContextOptions, "ca" | "cert" | "key">): SecureContext {
  return tls.createSecureContext({ ca: ca ?? systemAuthorities(), cert, key, allowPartialTrustChain: true });
}

function systemAuthorities(): string[] {
  // Node.js 20 cannot list the system's store.
  if (typeof tls.getCACertificates === "function") {
    return [...tls.getCACertificates("default"), ...tls.getCACertificates("system")];
  }
  const { SSL_CERT_FILE, NODE_EXTRA_CA_CERTS = "" } = process.env;
  const files = [SSL_CERT_FILE || (SYSTEM_BUNDLES.find(existsSync) ?? ""), NODE_EXTRA_CA_CERTS].filter(existsSync);
  return [...tls.rootCertificates, ...files.map((file) => readFileSync(file, "utf8"))];
}

/** Node.js 22.23 and 24.17 to 24.19 reject an IPv6 address that the certificate does name, so OpenSSL judges those. */
export function checkServerIdentity(host: string, certificate: PeerCertificate): Error | undefined {
  const namesAddress = isIP(host) !== 0 && new X509Certificate(certificate.raw).checkIP(host) !== undefined;
  return namesAddress ? undefined : tls.checkServerIdentity(host, certificate);
}
