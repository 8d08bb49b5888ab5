import { type KeyObject, sign } from "node:crypto";
import { Attributes, CertificationRequest, CertificationRequestInfo } from "@peculiar/asn1-csr";
import { AsnConvert } from "@peculiar/asn1-schema";
import * as x509 from "@peculiar/asn1-x509";
import { NODE_USER_PREFIX, NODES_GROUP } from "../api/names.ts";
import { pointOf, spkiOf } from "./keys.ts";

export const OIDS = { commonName: "2.5.4.3", organization: "2.5.4.10", ecdsaWithSha256: "1.2.840.10045.4.3.2" };

/** The PEM request for a client certificate, as kubelet itself would make it. */
export function makeClientCsr(nodeName: string, key: KeyObject): string {
  const certificationRequestInfo = new CertificationRequestInfo({
    subject: new x509.Name([part(OIDS.organization, NODES_GROUP), part(OIDS.commonName, NODE_USER_PREFIX + nodeName)]),
    subjectPKInfo: AsnConvert.parse(spkiOf(pointOf(key)), x509.SubjectPublicKeyInfo),
    attributes: new Attributes([]),
  });
  const signature = sign("sha256", Buffer.from(AsnConvert.serialize(certificationRequestInfo)), key);
  const request = new CertificationRequest({
    certificationRequestInfo,
    signatureAlgorithm: new x509.AlgorithmIdentifier({ algorithm: OIDS.ecdsaWithSha256 }),
    signature: new Uint8Array(signature).buffer,
  });
  const lines = Buffer.from(AsnConvert.serialize(request))
    .toString("base64")
    .replace(/.{1,64}/g, "$&\n");
  return `-----BEGIN CERTIFICATE REQUEST-----\n${lines}-----END CERTIFICATE REQUEST-----\n`;
}

function part(type: string, utf8String: string): x509.RelativeDistinguishedName {
  const value = new x509.AttributeValue({ utf8String });
  return new x509.RelativeDistinguishedName([new x509.AttributeTypeAndValue({ type, value })]);
}
