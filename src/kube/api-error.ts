/** The API server answered, and the answer was no. */
export class ApiError extends Error {
  readonly status: number;
  /** From the Retry-After header, or from the Status that ends a watch. */
  readonly retryAfterMs: number | undefined;

  constructor(status: number, message: string, retryAfterSeconds?: number) {
    super(message);
    this.status = status;
    this.retryAfterMs = retryAfterSeconds ? retryAfterSeconds * 1000 : undefined;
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

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

/** For `catch`: turns the given statuses into `undefined` and rethrows all else. */
export function ignoring(...statuses: number[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasStatus(error, ...statuses)) throw error;
  };
}
