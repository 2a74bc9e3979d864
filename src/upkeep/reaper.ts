import { SECOND } from '../domain/time.ts';
import type { Store } from '../store/index.ts';
import type { Log } from '../support/log.ts';
import { startLoop, type Loop } from '../support/loop.ts';

/** A transaction that has been idle for this long is taken to be abandoned. */
const IDLE_MS = 3 * SECOND;

/** A loop of its own, because any other can be waiting for the very rows that it frees. */
export function startReaper(store: Store, log: Log): Loop {
  return startLoop('The search for abandoned transactions', log, async () => {
    const count = await store.abortAbandoned();
    if (count > 0) log.info({ count }, 'Aborted transactions that a stopped process had left open');
    return IDLE_MS;
  });
}
