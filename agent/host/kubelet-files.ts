/** Kubelet's certificates on disk, laid out as its own certificate store expects. */
import type { KeyObject } from "node:crypto";
import { type CertificateSummary, isKeyPair, readCertificate } from "../../src/pki/certificate.ts";
import type { Disk } from "./disk.ts";

const PKI = "/var/lib/kubelet/pki";
/** A running kubelet does not notice a new certificate. systemd restarts it when this file is written. */
const RESTART_MARKER = "/run/rollcall/certificate-written";
/** The marker is still to be written. This is on disk, so that neither a full /run nor the agent's death loses it. */
const RESTART_OWED = "/var/lib/rollcall/kubelet-restart-owed";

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
  disk.write(RESTART_OWED, "", 0o644);
  disk.symlink(`${PKI}/kubelet-client-current.pem`, name);
  deliverKubeletRestart(disk);
}

/** Does nothing unless a restart is owed. */
export function deliverKubeletRestart(disk: Disk): void {
  if (disk.read(RESTART_OWED) === undefined) return;
  // An empty file needs no block, so it fits on most full file systems.
  disk.write(RESTART_MARKER, "", 0o644);
  disk.remove(RESTART_OWED);
}

/** A kubelet whose Node was deleted registers again only when it is restarted. */
export function requestKubeletRestart(disk: Disk): void {
  disk.write(RESTART_OWED, "", 0o644);
  deliverKubeletRestart(disk);
}
