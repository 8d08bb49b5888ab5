/** Kubelet's certificates on disk, laid out as its own certificate store expects. */
import type { KeyObject } from "node:crypto";
import { type CertificateSummary, isKeyPair, readCertificate } from "../../src/pki/certificate.ts";
import type { Disk } from "./disk.ts";

const PKI = "/var/lib/kubelet/pki";
/** A running kubelet does not notice a new certificate. systemd restarts it when this file is written. */
const RESTART_MARKER = "/run/rollcall/certificate-written";

export interface KubeletCertificate extends CertificateSummary {
  /** The certificate and its key. */
  readonly pem: string;
}

/** A damaged file counts as absent. */
export function readKubeletCertificate(disk: Disk, purpose: "client" | "server"): KubeletCertificate | undefined {
  const pem = disk.readLinked(`${PKI}/kubelet-${purpose}-current.pem`) ?? "";
  const summary = pem !== "" && isKeyPair(pem) ? readCertificate(pem) : undefined;
  return summary && { ...summary, pem };
}

/** A dated file and a swap of the symlink: a plain file in the symlink's place would break kubelet's rotation. */
export function writeClientCertificate(disk: Disk, certificate: string, key: KeyObject, now: Date): void {
  const name = `kubelet-client-${now.toISOString().slice(0, 19).replace(/[T:]/g, "-")}.pem`;
  disk.write(`${PKI}/${name}`, certificate + key.export({ format: "pem", type: "sec1" }).toString(), 0o600);
  disk.symlink(`${PKI}/kubelet-client-current.pem`, name);
  disk.write(RESTART_MARKER, `${name}\n`, 0o644);
}
