/** Far longer than any piece of work holds the event loop. */
const FREEZE_MS = 2000;

let ranAt = performance.now();
let freezes = 0;

/** How often this process has stood still: stopped by a signal, swapped out, or on a paused machine. */
export function countFreezes(): number {
  const now = performance.now();
  if (now - ranAt > FREEZE_MS) freezes += 1;
  ranAt = now;
  return freezes;
}

setInterval(countFreezes, FREEZE_MS / 8).unref();
