/** What a host and the controller say to each other inside a JoinRequest. */
import type { Address, Family } from "../net/address.ts";
import type { CertificateMode } from "./config.ts";
import type { Board, Hardware } from "./hardware.ts";
import type { MachineKind } from "./machine-kind.ts";

export const MAX_MACS = 32;

/** What a host signs. */
export interface Statement {
  /** As the host has it, which may be `localhost` or no DNS name at all. */
  readonly nodeName: string;
  /** Shown to the operator who decides; the claim that counts is the one on the Machine. */
  readonly address?: Address | undefined;
  readonly hardware: Hardware;
  /** Serial and UUID as release 0.1.0 read them, where that differs. */
  readonly formerBoard?: Board | undefined;
  readonly secret?: string | undefined;
  readonly clientCertificateExpiresAt?: string | undefined;
  readonly servingCertificateExpiresAt?: string | undefined;
}

/** A statement whose signature has been verified. */
export interface Applicant extends Omit<Statement, "secret"> {
  readonly requester: string;
  readonly keyFingerprint: string;
  readonly hardwareDigests: string[];
  /** Each set of digests under which this hardware may have been pinned. They are compared and never stored. */
  readonly formerDigests?: readonly (readonly string[])[];
  /** The ID of the TPM that the host says it has. It proves nothing. */
  readonly claimedTpm?: string | undefined;
  /** That ID, once the host has answered the controller's challenge. */
  readonly tpm?: string | undefined;
  readonly secretHash?: string | undefined;
  /** The one-time public key to which the answer is sealed. */
  readonly replyKey: { readonly x: string; readonly y: string };
}

/** What an admitted host finds in the sealed answer. */
export interface Grant {
  readonly host: string;
  readonly token: string;
  /** Where its Machine is. */
  readonly machines: MachineKind;
  /** Its node name was cut off, so it needs a new certificate and a restart of kubelet. */
  readonly wasCutOff?: boolean;
  /** The name to take, for a host that asked without one. */
  readonly nodeName?: string | undefined;
  readonly certificates: CertificateMode | "None";
  /** The families of `machineNetworks`, in order. */
  readonly families: readonly Family[];
}
