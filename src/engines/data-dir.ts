import { existsSync } from 'node:fs';
import { chmod, mkdir, readdir, writeFile, type FileHandle } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { StartupError } from '../support/startup-error.ts';
import { lockFile } from './file-lock.ts';

export interface DataDir {
  path: string;
  release(): Promise<void>;
}

const LOCK = 'steadyhook.lock';
// Named one by one, because `*` would hide the user's own files in a folder that has some.
const IGNORED = ['.gitignore', LOCK, 'api-key*', 'encryption-key*', 'server.json', 'mongodb', 'temporal'];
// A process that was killed a moment ago may not have closed its files yet.
const LOCK_WAIT_MS = 1000;

/** Creates the data folder and keeps every other start out of it until `release`, or until this process ends. */
export async function openDataDir(given: string): Promise<DataDir> {
  const path = resolve(given);
  const lock = await createAndLock(path).catch((error: Error) => {
    throw new StartupError(
      `Cannot use ${path} as the data folder (${error.message}). Choose another with --data-dir.`,
    );
  });
  if (!lock) {
    throw new StartupError(
      `Steadyhook is already running on ${path}. Stop it, or choose another --data-dir.`,
    );
  }
  return { path, release: () => lock.close() };
}

async function createAndLock(path: string): Promise<FileHandle | null> {
  await mkdir(path, { recursive: true, mode: 0o700 });
  // A folder with other things in it, such as /tmp, keeps its mode. What we put there is private all the same.
  if ((await readdir(path)).length === 0) await chmod(path, 0o700);
  const gitignore = join(path, '.gitignore');
  if (!existsSync(gitignore))
    await writeFile(gitignore, IGNORED.map((name) => `/${name}\n`).join(''), { mode: 0o600 });
  return lockFile(join(path, LOCK), LOCK_WAIT_MS);
}
