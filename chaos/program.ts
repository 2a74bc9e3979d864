import { setTimeout as sleep } from 'node:timers/promises';

/** A process that the run can freeze, end and start again. */
export interface Program {
  start(): Promise<void>;
  signal(name: 'SIGSTOP' | 'SIGCONT'): void;
  /** Resolves when it has ended. */
  end(name: 'SIGKILL' | 'SIGTERM'): Promise<void>;
}

const running = new Set<number>();
process.on('exit', () => running.forEach((pid) => process.kill(pid, 'SIGKILL')));

/** An end that the run did not ask for is thrown, and so fails the run. */
export function program(
  name: string,
  launch: () => Promise<{ pid: number; ended: Promise<unknown> }>,
): Program {
  let current: { pid: number; ended: Promise<void>; expected: boolean } | undefined;
  return {
    async start() {
      const { pid, ended } = await launch();
      running.add(pid);
      const run = {
        pid,
        expected: false,
        ended: ended.then((how) => {
          running.delete(pid);
          if (!run.expected) throw new Error(`${name} ended by itself: ${JSON.stringify(how)}`);
        }),
      };
      current = run;
    },
    signal: (signal) => void process.kill(current!.pid, signal),
    async end(signal) {
      if (!current || !running.has(current.pid)) return;
      current.expected = true;
      process.kill(current.pid, signal);
      await current.ended;
    },
  };
}

/** Polls until `check` is true, and returns whether it became so. An error counts as not yet. */
export async function within(ms: number, check: () => Promise<boolean>): Promise<boolean> {
  for (const deadline = Date.now() + ms; Date.now() < deadline; await sleep(250))
    if (await check().catch(() => false)) return true;
  return false;
}

export async function waitFor(what: string, check: () => Promise<boolean>): Promise<void> {
  if (!(await within(90_000, check))) throw new Error(`Waited 90 s in vain for ${what}.`);
}
