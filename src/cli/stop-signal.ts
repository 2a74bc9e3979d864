/** A terminal and npm each pass on the same Ctrl-C, so only one that comes later than this is a second. */
const ECHO_MS = 1000;
const INTERRUPTED = 130;

/** Aborts on the first request to stop. A second Ctrl-C ends the process at once. */
export function stopSignal(): AbortSignal {
  const stopping = new AbortController();
  function stop(): void {
    if (stopping.signal.aborted) return;
    console.error('Stopping: requests in flight will finish first. Press Ctrl-C again to stop at once.');
    stopping.abort();
    setTimeout(() => process.on('SIGINT', () => process.exit(INTERRUPTED)), ECHO_MS).unref();
  }
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, stop);
  return stopping.signal;
}
