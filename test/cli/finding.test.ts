import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { startProxy } from '../client/proxy.ts';
import { freePort, onSharedEngines } from '../support/process.js';
import { unique } from '../support/steadyhook.ts';
import { finished, launch, scratchFolder } from './harness.ts';

/** A folder as a server with this process id would leave it. */
function noteIn(folder, note, name = 'server.json') {
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, 'api-key'), 'local-key');
  writeFileSync(join(folder, name), JSON.stringify({ generatedKey: true, dataDir: folder, ...note }));
}

test.concurrent(
  'a server on any port and folder is found with no flags, and its key stays with it',
  async () => {
    const [home, port] = [scratchFolder(), await freePort()];
    const dataDir = join(home, 'elsewhere');
    // Its own MongoDB, since only then are keys generated.
    const { TEMPORAL_ADDRESS } = onSharedEngines(unique('db'));
    const flags = [
      '--port',
      port,
      '--mongodb-port',
      await freePort(),
      '--data-dir',
      dataDir,
      '--role',
      'api',
    ];
    const server = launch(['start', ...flags], { home, env: { TEMPORAL_ADDRESS } });
    await server.printed('is ready');
    const cli = (args, env = {}) => finished(launch(['endpoints', '--json', ...args], { home, env }));
    const works = { code: 0, stdout: '[]\n' };
    const other = await startProxy(`http://127.0.0.1:${port}`);

    const [bare, byUrl, flagOverVariable, strayFlag, strayVariable, wrongKey] = await Promise.all([
      cli([]),
      cli(['--url', `http://localhost:${port}/`]),
      cli(['--data-dir', dataDir], { STEADYHOOK_URL: other.url }),
      cli(['--url', other.url]),
      cli([], { STEADYHOOK_URL: other.url, STEADYHOOK_DATA_DIR: dataDir }),
      cli([], { STEADYHOOK_API_KEY: 'wrong' }),
    ]);
    expect([bare, byUrl, flagOverVariable]).toMatchObject([works, works, works]);
    const refused = { code: 2, stderr: expect.stringContaining('No key is known') };
    expect([strayFlag, strayVariable, wrongKey]).toMatchObject([refused, refused, { code: 1 }]);
    expect(other.requests).toEqual([]);
    expect(await cli(['--url', other.url, '--data-dir', dataDir])).toMatchObject(works);

    const note = join(dataDir, 'server.json');
    expect(readFileSync(note, 'utf8')).not.toContain(readFileSync(join(dataDir, 'api-key'), 'utf8').trim());
    await server.kill();
    expect(existsSync(note)).toBe(false);
  },
);

test.concurrent('the key is not sent to whatever took the port of a server that was killed', async () => {
  const home = scratchFolder();
  const successor = await startProxy('', () => ({ status: 404 }));
  const ended = launch(['--version']);
  await ended.exited;
  noteIn(join(home, '.steadyhook'), { pid: ended.child.pid, url: successor.url });
  expect(await finished(launch(['endpoints'], { home }))).toMatchObject({ code: 3 });
  expect(successor.requests).toEqual([]);
});

test.concurrent('of several servers none is guessed', async () => {
  const home = scratchFolder();
  const servers = [
    await startProxy('', () => ({ status: 404 })),
    await startProxy('', () => ({ status: 404 })),
  ];
  servers.forEach(({ url }, n) =>
    noteIn(join(home, 'steadyhook/servers'), { pid: process.pid, url }, `${n}.json`),
  );
  const { code, stderr } = await finished(launch(['endpoints'], { home }));
  expect(code).toBe(2);
  for (const { url } of servers) expect(stderr).toContain(url);
});
