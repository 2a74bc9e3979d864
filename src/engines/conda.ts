import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { FileHandle } from 'node:fs/promises';
import { basename } from 'node:path';
import { text } from 'node:stream/consumers';
import which from 'which';
import { childEnv } from './child-process.ts';
import type { Report } from './engine.ts';
import type { Release } from './releases.ts';

const PROGRESS_EVERY_MS = 5000;

export async function findConda(): Promise<string | undefined> {
  const found = await Promise.all(
    ['micromamba', 'mamba', 'conda'].map((name) => which(name, { nothrow: true })),
  );
  return found.find((path) => path !== null);
}

export async function installFromConda(
  conda: string,
  release: Release,
  prefix: string,
  lock: FileHandle,
  report: Report,
): Promise<void> {
  const spec = `${release.condaPackage}==${release.version}`;
  const args = [
    'create',
    '--yes',
    '--quiet',
    '--prefix',
    prefix,
    '--override-channels',
    '-c',
    'conda-forge',
    spec,
  ];
  // The client shares the lock: if it outlives this process, the next start waits instead of installing over it.
  const child = spawn(conda, args, { env: childEnv(), stdio: ['ignore', 'ignore', 'pipe', lock.fd] });
  const since = Date.now();
  const progress = setInterval(
    () => report(`  ${basename(conda)} is at work, ${Math.round((Date.now() - since) / 1000)} s so far`),
    PROGRESS_EVERY_MS,
  );
  try {
    const [errors] = await Promise.all([text(child.stderr!), once(child, 'exit')]);
    if (child.exitCode !== 0) {
      throw new Error(`${basename(conda)} failed: ${errors.replace(/\s+/g, ' ').trim().slice(-300)}`);
    }
  } finally {
    clearInterval(progress);
  }
}
