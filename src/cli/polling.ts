import { setTimeout as sleep } from 'node:timers/promises';
import { ApiError, ConnectionError } from '../client/index.ts';
import { tell } from './output.ts';

/** Looks again and again until `look` returns true. It waits out a restart of the server. */
export async function poll(look: () => Promise<boolean>, restMs: number): Promise<void> {
  for (let down = false; ;) {
    const started = Date.now();
    try {
      const done = await look();
      if (down) tell('The server is answering again.');
      if (done) return;
      down = false;
    } catch (error) {
      if (!(error instanceof ConnectionError || (error instanceof ApiError && error.status >= 500)))
        throw error;
      if (!down) tell(`${error.message} Still trying.`);
      down = true;
    }
    // A look that was slow is followed by a rest as long, so that watching does not load the server.
    await sleep(down ? restMs : Math.max(restMs, Date.now() - started));
  }
}
