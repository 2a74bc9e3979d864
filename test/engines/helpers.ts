import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach } from '@jest/globals';
import { poll } from '../../src/engines/poll.ts';
import { assertPortsFree } from '../../src/engines/ports.ts';

const cleanups = [];
export const afterTest = (cleanup) => cleanups.unshift(cleanup);
afterEach(async () => {
  for (const cleanup of cleanups.splice(0)) await cleanup();
}, 60_000);

export function tempDir() {
  const path = mkdtempSync(join(tmpdir(), 'steadyhook test '));
  afterTest(() => rmSync(path, { recursive: true, force: true }));
  return path;
}

export function setEnv(values) {
  const before = { ...process.env };
  Object.assign(process.env, values);
  afterTest(() => (process.env = before));
}

export async function until(check) {
  if (!(await poll(check, 30_000))) throw new Error(`Still not true: ${check}`);
}

/** Below the range from which the kernel hands out ports, so that no connection takes one meanwhile. */
export async function freePorts() {
  const base = randomInt(12_000, 25_000);
  return assertPortsFree([base, base + 1, base + 1000].map((port) => ({ port, purpose: '', flag: '' }))).then(
    () => ({ temporalPort: base, mongodbPort: base + 1 }),
    freePorts,
  );
}

export function spawnParent(options) {
  const child = spawn(process.execPath, ['test/engines/parent.js', JSON.stringify(options)], {
    detached: true,
    env: process.env,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  let output = '';
  child.stdout.on('data', (chunk) => (output += chunk));
  const exited = once(child, 'exit');
  const kill = () => {
    child.kill('SIGKILL');
    return exited;
  };
  afterTest(kill);
  return { pid: Number(child.pid), kill, printed: (text) => until(() => output.includes(text)) };
}
