import { spawnSync } from 'node:child_process';
import { appendFileSync, cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { tempDir } from './helpers.ts';

test('a checkout is installed and built when it needs to be, and only then', () => {
  const root = tempDir();
  const write = (path, content = {}) => writeFileSync(join(root, path), JSON.stringify(content));
  const run = (command, ...args) =>
    spawnSync(command, args, {
      cwd: root,
      encoding: 'utf8',
      env: { ...process.env, NODE_ENV: 'production' },
    });
  const bootstrap = () => {
    const { status, stderr } = run(process.execPath, 'scripts/bootstrap.js');
    return [...(stderr.match(/(?<=Setting up: npm )(ci|run build)/g) ?? []), status];
  };
  cpSync('scripts/bootstrap.js', join(root, 'scripts/bootstrap.js'));
  for (const folder of ['src/deep', 'compiler']) mkdirSync(join(root, folder), { recursive: true });
  write('compiler/package.json', { name: 'compiler', version: '1.0.0' });
  write('package.json', {
    type: 'module',
    devDependencies: { compiler: 'file:compiler' },
    scripts: {
      build:
        'ls node_modules/compiler && test ! -e src/broken && mkdir -p dist/workflows && touch dist/workflows/bundle.js',
    },
  });
  run('npm', 'install', '--package-lock-only', '--offline', '--no-audit');

  expect(bootstrap()).toEqual(['ci', 'run build', 0]);
  expect(bootstrap()).toEqual([0]);
  write('src/deep/file.ts');
  expect(bootstrap()).toEqual(['run build', 0]);
  appendFileSync(join(root, 'package-lock.json'), '\n');
  expect(bootstrap()).toEqual(['ci', 'run build', 0]);
  write('src/broken');
  expect(bootstrap()).toEqual(['run build', 1]);
});
