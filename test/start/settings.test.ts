import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { startOptions } from '../../src/cli/start-options.ts';
import { findBinary } from '../../src/engines/index.ts';
import { afterFile } from '../support/cleanup.ts';
import { CLI, freePort, onSharedEngines, run, until } from '../support/process.js';
import { gate, startReceiver } from '../support/receiver.ts';
import { startSteadyhook, unique } from '../support/steadyhook.ts';
import { embedded, tempDir } from './embedded.ts';

/** The one line with which a start is refused. */
async function refusal(flags, env = {}) {
  const server = run(process.execPath, [CLI, 'start', '--port', await freePort(), ...flags], {
    env: { ...onSharedEngines(unique('db')), ...env },
  });
  afterFile(() => server.kill('SIGKILL'));
  expect(await server.exited).toBe(1);
  expect(server.stderr).toMatch(/^.+\n$/);
  return server.stderr;
}

test.each([
  [['--host', ''], {}, /--host.*Expected a value/],
  [[], { STEADYHOOK_EVENTS_PER_WORKFLOW: '1001' }, /STEADYHOOK_EVENTS_PER_WORKFLOW.*1 to 1000/],
  [['--allow-network', 'localhost'], {}, /--allow-network takes an address/],
  [['--default-policy', '{"timeout_seconds":61}'], {}, /--default-policy.*timeout_seconds/],
  [['--proxy-url', 'socks5://user:hidden@127.0.0.1'], {}, /^(?!.*hidden).*--proxy-url takes an http/],
  [[], { TEMPORAL_ADDRESS: 'http://127.0.0.1:1' }, /TEMPORAL_ADDRESS takes HOST:PORT/],
  [[], { STEADYHOOK_ENCRYPTION_KEY: '' }, /STEADYHOOK_ENCRYPTION_KEY is required/],
])('%j with %j is refused in one line', async (flags, env, line) => {
  expect(await refusal(flags, env)).toMatch(line);
});

test('a busy port is refused with the flag that moves it', async () => {
  const { port } = new URL((await startReceiver()).url);
  expect(await refusal(['--port', port])).toMatch(new RegExp(`Port ${port} is in use.*--port`));
  const server = (await embedded()).launch(['--mongodb-port', port]);
  expect(await server.exited).toBe(1);
  expect(server.stderr).toMatch(new RegExp(`^steadyhook: Port ${port}.*--mongodb-port\\.\n$`));
});

test('a standalone MongoDB is refused, with the way to make it a replica set', async () => {
  const port = await freePort();
  const args = ['--dbpath', tempDir(), '--port', port, '--bind_ip', '127.0.0.1', '--nounixsocket'];
  const mongod = run(await findBinary('mongod', console.error), args);
  afterFile(() => mongod.kill('SIGKILL'));
  await mongod.printed('Waiting for connections');
  expect(await refusal(['--mongodb-url', `mongodb://127.0.0.1:${port}`])).toMatch(/standalone.*--replSet/);
  await mongod.kill('SIGKILL');
});

test('variables set the flags, a flag beats its variable, and data refuses another key', async () => {
  const { api, database, server } = await startSteadyhook({
    flags: ['--role', 'api'],
    env: {
      STEADYHOOK_ROLE: 'worker',
      STEADYHOOK_DEFAULT_POLICY: '{"preset":"quick","timeout_seconds":3}',
      STEADYHOOK_ALLOW_NETWORK: '10.0.0.0/8, 127.0.0.0/8=acme',
      STEADYHOOK_ALLOW_HTTP: 'false',
      STEADYHOOK_PUBLIC_URL: '',
    },
  });
  const { url } = await startReceiver();
  expect((await api.post('/webhooks', { url, tenant: 'acme' })).policy).toMatchObject({
    schedule: [0, 2, 10, 30],
    timeout_seconds: 3,
  });
  expect((await api.call('POST', '/webhooks', { url })).json.code).toBe('URL_NOT_ALLOWED');
  await server.kill();

  expect(await refusal([], { ...onSharedEngines(database), STEADYHOOK_ENCRYPTION_KEY: 'another' })).toMatch(
    /encrypted with another key.*STEADYHOOK_ENCRYPTION_KEY/,
  );
});

test('a second Ctrl-C does not wait for a receiver that hangs', async () => {
  const { api, server } = await startSteadyhook();
  const { receiver } = await api.endpoint(gate().answer, { policy: { timeout_seconds: 60 } });
  await api.publish();
  await receiver.received(1);
  await until(() => server.done || !server.child.kill('SIGINT'));
  expect(await server.exited).toBe(130);
});

test('the configuration page has every flag with its variable', () => {
  const page = readFileSync('docs/configuration.md', 'utf8');
  for (const { long, envVar } of startOptions())
    expect(page).toMatch(new RegExp(`\`${long}\` +\\| \`${envVar}\``));
});
