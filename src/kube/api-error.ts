import { errorCode } from "../runtime/text.ts";

/** A wrong header from a load balancer must not put us to sleep for hours. */
const MAX_RETRY_AFTER_SECONDS = 30;

/** The API server answered, and the answer was no. */
export class ApiError extends Error {
  readonly status: number;
  /** From the Retry-After header, or from the Status that ends a watch. */
  readonly retryAfterMs: number | undefined;

  constructor(status: number, message: string, retryAfterSeconds?: number) {
    super(message);
    this.status = status;
    // Never sooner than asked, and spread out, so that those who were turned away together do not return together.
    const waitMs = Math.min(retryAfterSeconds ?? NaN, MAX_RETRY_AFTER_SECONDS) * 1000 * (1 + Math.random() / 4);
    this.retryAfterMs = waitMs >= 0 ? waitMs : undefined;
  }

  /** A load balancer or an unknown path answers with plain text, where the API server sends a Status. */
  static fromResponse(status: number, body: string, retryAfter: string | undefined): ApiError {
    let message = `HTTP ${status}: ${body.trim().slice(0, 200)}`;
    try {
      message = (JSON.parse(body) as { message?: string }).message ?? message;
    } catch {
      // The plain text stands.
    }
    return new ApiError(status, message, Number(retryAfter));
  }
}

/** No answer came from the API server, or only part of one. */
export class UnreachableError extends Error {
  constructor(server: string, cause: unknown) {
    super(`cannot reach ${server}`, { cause });
  }
}

/** Node's and OpenSSL's codes for a server certificate that we do not accept. */
const UNTRUSTED = /CERT|^UNABLE_TO_/;

/** Whether the API server is away or overloaded, so that waiting may help. */
export function isOutage(error: unknown): boolean {
  if (error instanceof ApiError) return error.status === 429 || error.status >= 500;
  return error instanceof UnreachableError && !UNTRUSTED.test(errorCode(error) ?? "");
}

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

/** For `catch`: turns the given statuses into `undefined` and rethrows all else. */
export function ignoring(...statuses: number[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasStatus(error, ...statuses)) throw error;
  };
}
