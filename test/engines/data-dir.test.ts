import { execFileSync } from 'node:child_process';
import { chmodSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { loadKeys, openDataDir } from '../../src/engines/index.ts';
import { afterTest, tempDir } from './helpers.ts';

const mode = (...path) => statSync(join(...path)).mode & 0o777;

async function open(path) {
  const dataDir = await openDataDir(path);
  afterTest(() => dataDir.release());
  return dataDir;
}

test('a data folder takes one start at a time', async () => {
  const first = await open(tempDir());
  await expect(open(first.path)).rejects.toThrow(`Steadyhook is already running on ${first.path}.`);
  await first.release();
  expect((await open(first.path)).path).toBe(first.path);
});

test('keys are generated once, for the owner only, and out of sight of git', async () => {
  const repository = tempDir();
  execFileSync('git', ['init', '--quiet', repository]);
  const { path } = await open(join(repository, 'var', 'data'));
  const keys = await loadKeys(path);
  expect(await loadKeys(path)).toEqual(keys);
  expect(keys.apiKey).not.toBe(keys.encryptionKey);
  expect(readFileSync(join(path, 'api-key'), 'utf8')).toBe(`${keys.apiKey}\n`);
  expect([mode(path), mode(path, 'api-key'), mode(path, 'encryption-key')]).toEqual([0o700, 0o600, 0o600]);
  expect(execFileSync('git', ['status', '--porcelain'], { cwd: repository, encoding: 'utf8' })).toBe('');
});

test("a folder with the user's own files keeps its mode and its .gitignore", async () => {
  const path = tempDir();
  chmodSync(path, 0o755);
  writeFileSync(join(path, '.gitignore'), 'mine');
  await open(path);
  expect([mode(path), readFileSync(join(path, '.gitignore'), 'utf8')]).toEqual([0o755, 'mine']);
});

test('an emptied key is refused, not replaced', async () => {
  const path = tempDir();
  writeFileSync(join(path, 'encryption-key'), '');
  await expect(loadKeys(path)).rejects.toThrow('encryption-key is empty');
});

test('a data folder that cannot be made names the flag', async () => {
  const file = join(tempDir(), 'file');
  writeFileSync(file, '');
  await expect(open(file)).rejects.toThrow('--data-dir');
});
