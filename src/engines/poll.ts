import { setTimeout as sleep } from 'node:timers/promises';

/** Asks again and again until the answer is true. Returns false when the time runs out first. */
export async function poll(check: () => boolean | Promise<boolean>, timeoutMs: number): Promise<boolean> {
  const deadline = performance.now() + timeoutMs;
  while (!(await check())) {
    if (performance.now() >= deadline) return false;
    await sleep(25);
  }
  return true;
}
