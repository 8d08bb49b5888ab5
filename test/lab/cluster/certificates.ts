import { createPrivateKey, generateKeyPairSync, type KeyObject, randomBytes, sign } from "node:crypto";
import { Attributes, CertificationRequest, CertificationRequestInfo } from "@peculiar/asn1-csr";
import { AsnConvert, OctetString } from "@peculiar/asn1-schema";
import * as x509 from "@peculiar/asn1-x509";

/** Both in PEM. */
export interface KeyPair {
  readonly cert: string;
  readonly key: string;
}

export interface Subject {
  readonly commonName: string;
  /** The O attributes, which Kubernetes reads as groups. */
  readonly groups?: readonly string[];
  readonly dnsNames?: readonly string[];
  readonly ipAddresses?: readonly string[];
}

export interface CertificateOptions extends Subject {
  /** Default: a day ago. */
  readonly notBefore?: Date;
  /** Default: in a year. */
  readonly notAfter?: Date;
  /** Default: whether it is self-signed. */
  readonly isAuthority?: boolean;
}

const DAY_MS = 24 * 60 * 60_000;
const ECDSA_WITH_SHA256 = new x509.AlgorithmIdentifier({ algorithm: "1.2.840.10045.4.3.2" });
const [COMMON_NAME, ORGANIZATION, EXTENSION_REQUEST] = ["2.5.4.3", "2.5.4.10", "1.2.840.113549.1.9.14"];

export function generateKey() {
  const { privateKey, publicKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const info = AsnConvert.parse(publicKey.export({ type: "spki", format: "der" }), x509.SubjectPublicKeyInfo);
  return { privateKey, info, key: String(privateKey.export({ type: "sec1", format: "pem" })) };
}

function distinguishedName({ commonName, groups = [] }: Subject): x509.Name {
  const part = (type: string, utf8String: string) =>
    new x509.RelativeDistinguishedName([
      new x509.AttributeTypeAndValue({ type, value: new x509.AttributeValue({ utf8String }) }),
    ]);
  return new x509.Name([...groups.map((group) => part(ORGANIZATION, group)), part(COMMON_NAME, commonName)]);
}

function extension(extnID: string, value: object): x509.Extension {
  return new x509.Extension({ extnID, extnValue: new OctetString(AsnConvert.serialize(value)) });
}

function alternativeNames({ dnsNames = [], ipAddresses = [] }: Subject): x509.Extension[] {
  const names = [
    ...dnsNames.map((dNSName) => new x509.GeneralName({ dNSName })),
    ...ipAddresses.map((iPAddress) => new x509.GeneralName({ iPAddress })),
  ];
  return names.length === 0 ? [] : [extension(x509.id_ce_subjectAltName, new x509.SubjectAlternativeName(names))];
}

function signatureOf(value: object, key: KeyObject): ArrayBuffer {
  return new Uint8Array(sign("sha256", Buffer.from(AsnConvert.serialize(value)), key)).buffer;
}

function toPem(label: string, value: object): string {
  const base64 = Buffer.from(AsnConvert.serialize(value)).toString("base64");
  return `-----BEGIN ${label}-----\n${base64.replace(/.{1,64}/g, "$&\n")}-----END ${label}-----\n`;
}

export interface Authority extends KeyPair {
  readonly commonName: string;
}

/** With no issuer, the certificate is a self-signed authority. */
export function issueCertificate(options: CertificateOptions, issuer?: Authority): KeyPair {
  const { notBefore = new Date(Date.now() - DAY_MS), notAfter = new Date(Date.now() + 365 * DAY_MS) } = options;
  const { privateKey, info, key } = generateKey();
  const tbsCertificate = new x509.TBSCertificate({
    version: x509.Version.v3,
    // The leading 1 keeps the DER integer positive and minimal.
    serialNumber: new Uint8Array([1, ...randomBytes(15)]).buffer,
    signature: ECDSA_WITH_SHA256,
    issuer: distinguishedName(issuer ?? options),
    validity: new x509.Validity({ notBefore, notAfter }),
    subject: distinguishedName(options),
    subjectPublicKeyInfo: info,
    extensions: new x509.Extensions([
      extension(
        x509.id_ce_basicConstraints,
        new x509.BasicConstraints({ cA: options.isAuthority ?? issuer === undefined }),
      ),
      ...alternativeNames(options),
    ]),
  });
  const signatureValue = signatureOf(tbsCertificate, issuer ? createPrivateKey(issuer.key) : privateKey);
  const certificate = new x509.Certificate({ tbsCertificate, signatureAlgorithm: ECDSA_WITH_SHA256, signatureValue });
  return { cert: toPem("CERTIFICATE", certificate), key };
}

export function createAuthority(commonName: string): Authority {
  return { commonName, ...issueCertificate({ commonName, notBefore: new Date(Date.now() - 365 * DAY_MS) }) };
}

/** A PKCS#10 request for any subject, with its new key. Both are PEM. */
export function makeCsr(subject: Subject): { csr: string; key: string } {
  const { privateKey, info, key } = generateKey();
  const names = alternativeNames(subject);
  const values = [AsnConvert.serialize(new x509.Extensions(names))];
  const certificationRequestInfo = new CertificationRequestInfo({
    subject: distinguishedName(subject),
    subjectPKInfo: info,
    attributes: new Attributes(names.length === 0 ? [] : [new x509.Attribute({ type: EXTENSION_REQUEST, values })]),
  });
  const signature = signatureOf(certificationRequestInfo, privateKey);
  const request = new CertificationRequest({
    certificationRequestInfo,
    signatureAlgorithm: ECDSA_WITH_SHA256,
    signature,
  });
  return { csr: toPem("CERTIFICATE REQUEST", request), key };
}
