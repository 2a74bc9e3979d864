import type { ProblemCode } from '../domain/problem.ts';

/** The server's own codes, and one for an answer that is not the API's, such as a proxy's error page. */
export type ErrorCode = ProblemCode | 'UNEXPECTED_REPLY';

/** Any call that failed. */
export class SteadyhookError extends Error {
  override name = 'SteadyhookError';
  /** Whether the call may have taken effect all the same, on this try or an earlier one. */
  maybeApplied = false;
}

/** No answer came: the server is down, out of reach or too slow. */
export class ConnectionError extends SteadyhookError {
  override name = 'ConnectionError';
}

export interface ProblemBody {
  code: ErrorCode;
  detail: string;
  field?: string;
  index?: number;
}

/** The server answered with an error. The message names the cause and the fix. */
export class ApiError extends SteadyhookError {
  override name = 'ApiError';
  readonly code: ErrorCode;
  readonly field: string | undefined;
  /** The position of the event at fault in a batch. */
  readonly index: number | undefined;

  constructor(
    readonly status: number,
    { code, detail, field, index }: ProblemBody,
    readonly retryAfterSeconds?: number,
  ) {
    super(detail);
    this.code = code;
    this.field = field;
    this.index = index;
    this.maybeApplied = status >= 500 || status < 300;
  }
}
