import type { BmcReason } from "../api/bmc-reasons.ts";

/**
 * Why a BMC could not be used. The message never holds a password or a BMC's free text. It may hold a serial, so the
 * controller reports only the reason.
 */
export class BmcError extends Error {
  readonly reason: BmcReason;

  constructor(reason: BmcReason, message: string) {
    super(message);
    this.reason = reason;
  }
}

export class CertificateChanged extends BmcError {
  readonly presented: string;

  constructor(pinned: string, presented: string) {
    super("CertificateChanged", `the BMC presents the certificate ${presented}, not the pinned ${pinned}`);
    this.presented = presented;
  }
}

/** For `catch`: a BMC's failure becomes a result, and any other is thrown on. */
export function asResult(error: unknown): BmcError {
  if (error instanceof BmcError) return error;
  throw error;
}
