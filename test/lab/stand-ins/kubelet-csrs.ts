import { type KeyPair, makeCsr, type Subject } from "../cluster/certificates.ts";
import type { Client } from "../cluster/client.ts";
import { eventually, type Patience } from "../support/eventually.ts";

export const CSRS = "/apis/certificates.k8s.io/v1/certificatesigningrequests";

const PURPOSES = {
  client: { signerName: "kubernetes.io/kube-apiserver-client-kubelet", usage: "client auth" },
  serving: { signerName: "kubernetes.io/kubelet-serving", usage: "server auth" },
};

export interface FiledCsr {
  readonly name: string;
  /** Waits for the signed certificate. */
  readonly issued: (patience?: Patience) => Promise<KeyPair>;
}

export function nodeSubject(nodeName: string): Subject {
  return { commonName: `system:node:${nodeName}`, groups: ["system:nodes"] };
}

/** Files a CSR the way kubelet does, for any subject. `spec` overrides fields, to make a wrong one. */
export async function fileCsr(
  client: Client,
  purpose: keyof typeof PURPOSES,
  subject: Subject,
  spec: object = {},
): Promise<FiledCsr> {
  const { csr, key } = makeCsr(subject);
  const { signerName, usage } = PURPOSES[purpose];
  // Kubelet 1.34 leaves "key encipherment" out for an EC key; the signer of 1.24 insists on it.
  const { minor } = await client.get("/version");
  const usages = ["digital signature", ...(Number.parseInt(minor) < 27 ? ["key encipherment"] : []), usage];
  const { metadata } = await client.create(CSRS, {
    metadata: { generateName: "csr-" },
    spec: { request: btoa(csr), signerName, usages, ...spec },
  });
  async function fetchCertificate(): Promise<KeyPair> {
    const { status } = await client.get(`${CSRS}/${metadata.name}`);
    if (!status.certificate)
      throw new Error(`${purpose} CSR ${metadata.name} is not issued: ${JSON.stringify(status)}`);
    return { cert: atob(status.certificate), key };
  }
  return { name: metadata.name, issued: (patience) => eventually(fetchCertificate, patience) };
}

/** What `oc adm certificate approve` does. */
export async function approveCsr(admin: Client, name: string): Promise<void> {
  const conditions = [{ type: "Approved", status: "True", reason: "ApprovedInLab" }];
  await admin.patch(`${CSRS}/${name}/approval`, { status: { conditions } });
}
