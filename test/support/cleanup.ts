import { afterAll } from '@jest/globals';

const cleanups = [];

/** Runs after the file's last test, newest first, so that concurrent tests can share it. */
export const afterFile = (cleanup) => cleanups.unshift(cleanup);

afterAll(async () => {
  for (const cleanup of cleanups.splice(0)) await cleanup();
}, 120_000);
