import { readdirSync, readFileSync } from 'node:fs';

const TICKS_PER_SECOND = 100;

/** Process ids by the name they are reported under. */
export type Processes = Record<string, number>;

function readStat(pid: number): { name: string; parent: number; cpuSeconds: number } {
  const [, name, rest] = /\((.*)\) (.*)/.exec(readFileSync(`/proc/${pid}/stat`, 'utf8'))!;
  const fields = rest!.split(' ').map(Number);
  return { name: name!, parent: fields[1]!, cpuSeconds: (fields[11]! + fields[12]!) / TICKS_PER_SECOND };
}

/** The database and queue servers among a process's descendants. */
export function findEngines(root: number): Processes {
  const all = readdirSync('/proc')
    .map(Number)
    .filter(Number.isInteger)
    .flatMap((pid) => {
      try {
        return { pid, ...readStat(pid) };
      } catch {
        return []; // It ended after the listing.
      }
    });
  const family = [root];
  const engines: Processes = {};
  for (const parent of family) {
    for (const child of all.filter((each) => each.parent === parent)) {
      family.push(child.pid);
      const engine = /^(mongod|temporal|redis)/.exec(child.name)?.[0];
      if (engine) engines[engine] = child.pid;
    }
  }
  return engines;
}

/** Starts a count. The result gives the CPU seconds that each process has used since. */
export function countCpu(processes: Processes): () => Record<string, number> {
  const starts = Object.entries(processes).map(([name, pid]) => ({
    name,
    pid,
    at: readStat(pid).cpuSeconds,
  }));
  return () => Object.fromEntries(starts.map(({ name, pid, at }) => [name, readStat(pid).cpuSeconds - at]));
}

/** The most memory that the process has had resident since it started. */
export function peakMegabytes(pid: number): number {
  return Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))![1]) / 1024;
}

/** Starts a count. The result gives the CPU seconds that the whole machine has spent working since. */
export function countMachineCpu(): () => number {
  function busy(): number {
    const [user, nice, system, , , irq, softirq] = readFileSync('/proc/stat', 'utf8')
      .match(/\d+/g)!
      .map(Number);
    return (user! + nice! + system! + irq! + softirq!) / TICKS_PER_SECOND;
  }
  const start = busy();
  return () => busy() - start;
}
