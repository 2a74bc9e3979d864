import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { expect, test } from '@jest/globals';
import { finished, scratchFolder } from '../cli/harness.ts';
import { run } from '../support/process.js';

/** Every module that importing this file loads at once. */
function loadedBy(path, found = new Set()) {
  if (found.has(path)) return found;
  found.add(path);
  if (!path.startsWith('/')) return found;
  for (const [, name] of readFileSync(path, 'utf8').matchAll(
    /^(?:import|export)\b(?:[^;]*from)? ["'](.+)["'];/gm,
  ))
    loadedBy(name.startsWith('.') ? resolve(dirname(path), name) : name, found);
  return found;
}

test('the client loads nothing but its own files: no package, and no part of Node', () => {
  const folder = resolve('dist/src/client');
  const loaded = [...loadedBy(join(folder, 'index.js'))];
  expect(loaded).toContain(join(folder, 'exchange.js'));
  expect(loaded.filter((path) => dirname(path) !== folder)).toEqual([]);
});

test('the command line starts with no package but commander', () => {
  const loaded = [...loadedBy(resolve('dist/src/cli/main.js'))];
  expect(loaded.filter((name) => !/^(\/|node:)/.test(name))).toEqual(['commander']);
});

const CONSUMER = `
import { ApiError, createClient, rawJson, type Delivery } from 'steadyhook/client';

export async function use(client: ReturnType<typeof createClient>): Promise<void> {
  await client.publishEvent({ type: 'a', data: rawJson('{}'), ordering_key: 'k' });
  for await (const delivery of client.listDeliveries({ succeeded: false, since: new Date() })) {
    const status: Delivery['status'] = delivery.status;
    // @ts-expect-error no such status
    if (status === 'lost') return;
  }
  // @ts-expect-error data is required
  await client.publishEvent({ type: 'a' });
  // @ts-expect-error no such preset
  await client.createEndpoint({ url: 'u', policy: 'slow' });
  // @ts-expect-error the path has two ids
  await client.retryDelivery('whk_1');
  // @ts-expect-error only creation returns the secret
  (await client.getEndpoint('whk_1')).secret;
}
console.log(typeof createClient, ApiError.name);
`;

test('the client and its types work in a project that has only the published files', async () => {
  const project = scratchFolder();
  const { files, dependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
  for (const path of ['package.json', ...files])
    cpSync(path, join(project, 'node_modules/steadyhook', path), { recursive: true });
  for (const name of Object.keys(dependencies)) {
    mkdirSync(dirname(join(project, 'node_modules', name)), { recursive: true });
    symlinkSync(resolve('node_modules', name), join(project, 'node_modules', name));
  }
  writeFileSync(join(project, 'use.mts'), CONSUMER);
  const node = (...args) => finished(run(process.execPath, args, { cwd: project }));
  const tsc = resolve('node_modules/typescript/bin/tsc');
  const compiled = await node(tsc, '--strict', '--module', 'nodenext', 'use.mts');
  expect(compiled).toMatchObject({ code: 0, stdout: '' });
  expect(await node('use.mjs')).toMatchObject({ code: 0, stdout: 'function ApiError\n' });
});
