/** Every reason for which a BMC cannot be used. In a remedy, HOST stands for the Host and SECRET for its Secret. */
import { BMC_NAMESPACE } from "./bmc.ts";

const CORRECT_ADDRESS = "correct spec.bmc.address: oc edit host HOST";

export const BMC_REASONS = {
  NoBmc: {
    meaning: "The Host has no valid spec.bmc.address.",
    remedy: "give it a bmc in the inventory, or: oc edit host HOST",
  },
  CredentialsMissing: {
    meaning: "The BMC's Secret is absent, or lacks a username or a password.",
    remedy: `oc -n ${BMC_NAMESPACE} create secret generic SECRET --from-literal username=USER --from-file password=FILE`,
  },
  CredentialsForbidden: {
    meaning: `The Secrets in ${BMC_NAMESPACE} may not be read.`,
    remedy: `for the controller, run "rollcall install --power-fencing"; a user needs "get" on those Secrets`,
  },
  BmcUnreachable: {
    meaning: "The BMC does not answer.",
    remedy: "check the address, and that this machine has a route to it or uses --jump",
  },
  JumpFailed: {
    meaning: "ssh does not forward to the BMC.",
    remedy: "check that ssh logs in there without asking, and for a pool's jump host that forwardBMCs is true",
  },
  NotABmc: {
    meaning: "What answers at the address is no Redfish service.",
    remedy: "check the address and the port, and that Redfish is enabled on the BMC",
  },
  CertificateNotPinned: {
    meaning: "The Host has no spec.bmc.certificateFingerprint.",
    remedy: "pin it: rollcall power HOST status",
  },
  CertificateChanged: {
    meaning: "The BMC's certificate is not the pinned one.",
    remedy: "if the BMC's own console shows the new one: rollcall power HOST status --fingerprint FINGERPRINT",
  },
  LoginRefused: {
    meaning: "The BMC refuses the user name or the password.",
    remedy: `correct them before you try again, or the BMC may lock the account: oc -n ${BMC_NAMESPACE} edit secret SECRET`,
  },
  BmcForbids: {
    meaning: "The BMC's account may not do this.",
    remedy: "on the BMC, let the account read and switch power, and check that Redfish needs no licence",
  },
  BadReply: {
    meaning: "The BMC's reply is an error, too large, or not what Redfish prescribes.",
    remedy: "try again, and if it persists, restart the BMC or update its firmware",
  },
  SystemNotFound: {
    meaning: "The address names no system that the BMC has, or names none where it has several.",
    remedy: CORRECT_ADDRESS,
  },
  HardwareUnknown: {
    meaning: "Neither a serial nor a UUID is known to both the Host and the BMC.",
    remedy: 'list the serial or the UUID that "rollcall inventory discover" finds; an admitted host must report one',
  },
  WrongHardware: {
    meaning: "The BMC belongs to other hardware than the Host.",
    remedy: CORRECT_ADDRESS,
  },
  ResetRefused: {
    meaning: "The BMC refuses to switch the power.",
    remedy: "look in the BMC's own log for the cause",
  },
  PowerNotReached: {
    meaning: "The BMC did not report the wanted power state in time.",
    remedy: "look again: rollcall power HOST status",
  },
} as const satisfies Record<string, { readonly meaning: string; readonly remedy: string }>;

export type BmcReason = keyof typeof BMC_REASONS;

/** A BMC may count these as failed logins, and lock the account after a few. */
export function risksLockout(reason: BmcReason): boolean {
  return reason === "LoginRefused" || reason === "BmcForbids";
}

/** How long a refused password is not sent again. It is longer than BMCs count failed logins for by default. */
export const REFUSAL_STANDS_MS = 15 * 60_000;
