import { ConnectionError, SteadyhookError } from '../client/index.ts';

export const EXIT = { failed: 1, usage: 2, noServer: 3, interrupted: 130 } as const;

/** Ends a command with one line that names the cause and the fix, and no stack trace. */
export class Failure extends Error {
  constructor(
    message: string,
    readonly exitCode: number = EXIT.failed,
  ) {
    super(message);
  }
}

export const usage = (message: string): Failure => new Failure(message, EXIT.usage);

/** Throws what is neither a refusal nor an outage, since that is a bug. */
export function asFailure(error: unknown): Failure {
  if (error instanceof Failure) return error;
  if (error instanceof SteadyhookError)
    return new Failure(error.message, error instanceof ConnectionError ? EXIT.noServer : EXIT.failed);
  // The system's own errors, such as a file that is missing, name their cause and their path.
  if (error instanceof Error && 'syscall' in error) return new Failure(error.message);
  throw error;
}
