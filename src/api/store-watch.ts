import { SECOND } from '../domain/time.ts';
import type { Log } from '../support/log.ts';
import { unavailable } from './problems.ts';

export interface StoreWatch {
  /** Runs `work`, but rejects as soon as MongoDB is found silent. Work that has begun is not undone. */
  whileUp<Result>(work: () => Promise<Result>): Promise<Result>;
  /** Whether MongoDB answers now. */
  answers(): Promise<boolean>;
  stop(): void;
}

const PING_MS = SECOND / 2;
/** Counted in pings and not by the clock, so that this process being held up is never taken for an outage. */
const MOST_UNANSWERED = 6;

/**
 * Tells a MongoDB that has gone silent from a request that is only slow, such as a replay that waits for
 * its receiver. One timer serves every request, so none pays for a deadline of its own.
 */
export function startStoreWatch(ping: () => Promise<unknown>, log: Log): StoreWatch {
  const waiting = new Set<(error: Error) => void>();
  let unanswered = 0;
  const isDown = (): boolean => unanswered > MOST_UNANSWERED;

  function onAnswer(): void {
    if (isDown()) log.info('MongoDB is answering again');
    unanswered = 0;
  }

  const timer = setInterval(() => {
    ping().then(onAnswer, () => {});
    if (unanswered++ !== MOST_UNANSWERED) return;
    log.warn('MongoDB is not answering; requests get 503 until it does. Check that it is running.');
    const problem = unavailable('MongoDB');
    for (const reject of waiting) reject(problem);
  }, PING_MS);

  function whileUp<Result>(work: () => Promise<Result>): Promise<Result> {
    if (isDown()) return Promise.reject(unavailable('MongoDB'));
    return new Promise((resolve, reject) => {
      waiting.add(reject);
      void work()
        .then(resolve, reject)
        .then(() => waiting.delete(reject));
    });
  }

  return {
    whileUp,
    answers: () =>
      whileUp(ping).then(
        () => true,
        () => false,
      ),
    stop: () => clearInterval(timer),
  };
}
