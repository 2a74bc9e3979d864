import { ApiError, SteadyhookError } from './errors.ts';

const PASSING_STATUSES = new Set([408, 429, 500, 502, 503, 504]);
const FIRST_WAIT_MS = 250;
const LONGEST_BACKOFF_MS = 8000;
/** A longer Retry-After is left to the caller, who finds it on the error. */
const LONGEST_WAIT_MS = 60_000;

function sleep(ms: number, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve) => {
    const wake = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', wake);
      resolve();
    };
    const timer = setTimeout(wake, ms);
    signal?.addEventListener('abort', wake);
  });
}

/** How long to wait before the next try, or Infinity if another would get the same answer. */
function waitMs(error: SteadyhookError, retriesMade: number): number {
  const backoff = Math.min(LONGEST_BACKOFF_MS, FIRST_WAIT_MS * 2 ** retriesMade) * (1 - Math.random() / 4);
  if (!(error instanceof ApiError)) return backoff;
  if (!PASSING_STATUSES.has(error.status)) return Infinity;
  return Math.max(backoff, (error.retryAfterSeconds ?? 0) * 1000);
}

export async function withRetries(
  attempt: () => Promise<unknown>,
  { retries, signal, deletes }: { retries: number; signal?: AbortSignal; deletes: boolean },
): Promise<unknown> {
  let maybeApplied = false;
  for (let retriesMade = 0; ; retriesMade++) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof SteadyhookError)) throw error;
      // The try whose answer was lost has already deleted it.
      if (deletes && maybeApplied && error instanceof ApiError && error.code === 'NOT_FOUND')
        return undefined;
      maybeApplied = error.maybeApplied ||= maybeApplied;
      const wait = waitMs(error, retriesMade);
      if (retriesMade >= retries || wait > LONGEST_WAIT_MS) throw error;
      await sleep(wait, signal);
    }
  }
}
