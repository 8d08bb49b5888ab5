import { CertificationRequest } from "@peculiar/asn1-csr";
import { AsnConvert } from "@peculiar/asn1-schema";
import * as x509 from "@peculiar/asn1-x509";
import type { CsrContent } from "../api/csr.ts";
import { NODES_GROUP } from "../api/names.ts";
import { quote, type Refusal, refuse } from "../api/refusal.ts";
import { type Address, parseAddress } from "../net/address.ts";

export const MAX_CSR_LENGTH = 16_384;

const OIDS = { commonName: "2.5.4.3", organization: "2.5.4.10", extensionRequest: "1.2.840.113549.1.9.14" };

// Nothing may stand around the one block: where two parsers could choose different blocks, we might approve one
// request and the signer sign another.
const ONE_PEM_BLOCK =
  /^-----BEGIN CERTIFICATE REQUEST-----\r?\n([A-Za-z0-9+/=\r\n]+)-----END CERTIFICATE REQUEST-----\s*$/;

/**
 * Reads a CSR's `spec.request`, and refuses whatever a kubelet would not ask for. The API server has already checked
 * the signature. Never throws.
 */
export function readCsr(request: string): CsrContent | Refusal {
  if (request.length > MAX_CSR_LENGTH) return refuse("InvalidCSR", `it is longer than ${MAX_CSR_LENGTH} bytes`);
  const body = ONE_PEM_BLOCK.exec(Buffer.from(request, "base64").toString())?.[1];
  if (body === undefined) return refuse("InvalidCSR", "it is not exactly one PEM certificate request");
  try {
    const { subject, attributes } = AsnConvert.parse(
      Buffer.from(body, "base64"),
      CertificationRequest,
    ).certificationRequestInfo;
    return { ok: true, commonName: readCommonName(subject), ...readAlternativeNames([...(attributes ?? [])]) };
  } catch (error) {
    return refuse("InvalidCSR", `it cannot be a kubelet's: ${quote((error as Error).message)}`);
  }
}

function readCommonName(subject: x509.Name): string {
  const parts = [...subject].flatMap((set) => [...set]);
  const valueOf = (type: string) => {
    const value = parts.find((part) => part.type === type)?.value;
    return value?.utf8String ?? value?.printableString;
  };
  const commonName = valueOf(OIDS.commonName);
  if (parts.length !== 2 || commonName === undefined || valueOf(OIDS.organization) !== NODES_GROUP) {
    throw new Error(`the subject must be O=${NODES_GROUP} and one CN`);
  }
  return commonName;
}

function readAlternativeNames(attributes: x509.Attribute[]): Pick<CsrContent, "dnsNames" | "addresses"> {
  const dnsNames: string[] = [];
  const addresses: Address[] = [];
  for (const attribute of attributes) {
    if (attribute.type !== OIDS.extensionRequest) throw new Error(`it has attribute ${attribute.type}`);
    for (const extension of attribute.values.flatMap((value) => [...AsnConvert.parse(value, x509.Extensions)])) {
      if (extension.extnID !== x509.id_ce_subjectAltName) throw new Error(`it asks for extension ${extension.extnID}`);
      for (const name of AsnConvert.parse(extension.extnValue, x509.SubjectAlternativeName)) {
        const address = parseAddress(name.iPAddress ?? "");
        if (address !== undefined) addresses.push(address);
        else if (name.dNSName !== undefined) dnsNames.push(name.dNSName);
        else throw new Error("it names something other than a host or an address");
      }
    }
  }
  return { dnsNames, addresses };
}
