import type { Log } from './log.ts';

export interface Loop {
  /** Runs the next pass now, or straight after the one in progress. */
  wake: () => void;
  stop: () => Promise<void>;
}

const REST_AFTER_FAULT_MS = 1000;

/**
 * Runs `pass` again and again, one at a time. Each pass returns how many milliseconds to rest. One
 * that runs for long calls `working` once it is under way.
 */
export function startLoop(
  name: string,
  log: Log,
  pass: (stopping: AbortSignal, working: () => void) => Promise<number>,
): Loop {
  const stopping = new AbortController();
  let woken = false;
  let endRest: (() => void) | undefined;

  function rest(ms: number, wakeable: boolean): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, ms);
      endRest = () => {
        if (!wakeable && !stopping.signal.aborted) return;
        clearTimeout(timer);
        resolve();
      };
    });
  }

  async function run(): Promise<void> {
    let failing = false;
    const working = (): void => {
      if (failing) log.info(`${name} is working again`);
      failing = false;
    };
    while (!stopping.signal.aborted) {
      woken = false;
      let restMs = REST_AFTER_FAULT_MS;
      try {
        restMs = await pass(stopping.signal, working);
        working();
      } catch (err) {
        // An outage is logged when it begins, not once a second.
        if (!failing) log.warn({ err }, `${name} failed and will keep trying`);
        failing = true;
      }
      if (stopping.signal.aborted) return;
      if (!failing && (woken || restMs <= 0)) await new Promise(setImmediate);
      else await rest(restMs, !failing);
    }
  }

  const running = run();
  return {
    wake() {
      woken = true;
      endRest?.();
    },
    stop() {
      stopping.abort();
      endRest?.();
      return running;
    },
  };
}
