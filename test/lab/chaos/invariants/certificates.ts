/** A certificate is approved only for the host whose name it bears. */
import { CertificationRequest } from "@peculiar/asn1-csr";
import { AsnConvert } from "@peculiar/asn1-schema";
import { condition } from "../../cluster/rollcall.ts";
import type { Findings } from "./findings.ts";
import type { Change } from "./store.ts";

const CLIENT_SIGNER = "kubernetes.io/kube-apiserver-client-kubelet";

export function checkCsr({ before, after }: Change, findings: Findings): void {
  if (condition(before, "Approved") || !condition(after, "Approved")) return;
  findings.count("approved certificates");
  const { request, signerName, username } = after.spec;
  const der = Buffer.from(atob(request).replace(/-----[^-]+-----/g, ""), "base64");
  const { subject } = AsnConvert.parse(der, CertificationRequest).certificationRequestInfo;
  const node = String(subject.at(-1)?.[0]?.value).replace("system:node:", "");
  const owner = signerName === CLIENT_SIGNER ? "system:serviceaccount:rollcall-hosts:" : "system:node:";
  if (username !== owner + node) findings.fail(`${username} was given a certificate of ${node}`);
}
