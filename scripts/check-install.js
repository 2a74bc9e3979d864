// Installs Steadyhook outside the checkout, as a user would, and delivers an event with it.
// Usage: node scripts/check-install.js pack|git (git installs the last commit)
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';
import { freePort, run, until } from '../test/support/process.js';

const checkout = new URL('..', import.meta.url);
const npm = (cwd, ...args) => execFileSync('npm', args, { cwd, stdio: ['ignore', 'ignore', 'inherit'] });

const SOURCES = {
  pack(folder) {
    npm(checkout, 'pack', '--loglevel=error', '--pack-destination', folder);
    return join(folder, readdirSync(folder)[0]);
  },
  git: () => `git+${checkout.href}`,
};

async function startReceiver() {
  const requests = [];
  async function receive(request, response) {
    requests.push({ headers: request.headers, body: await text(request) });
    response.end();
  }
  const server = createServer((request, response) => void receive(request, response));
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return { url: `http://127.0.0.1:${server.address().port}/`, requests };
}

async function deliverOne(folder) {
  const [port, temporalPort, mongodbPort] = [await freePort(), await freePort(), await freePort()];
  const ports = ['--port', port, '--temporal-port', temporalPort, '--mongodb-port', mongodbPort];
  const program = join(folder, 'node_modules/.bin/steadyhook');
  const server = run(program, ['start', ...ports, '--allow-network', '127.0.0.1'], { cwd: folder });
  try {
    await server.printed('is ready', 600_000);
    const headers = { 'x-api-key': readFileSync(join(folder, '.steadyhook/api-key'), 'utf8').trim() };
    async function post(path, body) {
      const options = { method: 'POST', headers, body: JSON.stringify(body) };
      const response = await fetch(`http://127.0.0.1:${port}/api/v1${path}`, options);
      assert.ok(response.ok, `POST ${path} answered ${response.status}`);
      return response.json();
    }
    const receiver = await startReceiver();
    const { secret } = await post('/webhooks', { url: receiver.url });
    const { id } = await post('/events', { type: 'install.checked', data: {} });
    const request = await until(() => receiver.requests[0]);
    assert.equal(new Webhook(secret).verify(request.body, request.headers).event_id, id);
  } finally {
    await server.kill();
    process.stderr.write(server.stderr);
  }
  assert.equal(await server.exited, 0);
}

const source = process.argv[2];
assert.ok(Object.hasOwn(SOURCES, source), 'Say where to install from: pack or git');
const folder = mkdtempSync(join(tmpdir(), 'steadyhook-install-'));
try {
  npm(folder, 'install', '--prefix', folder, '--loglevel=error', '--no-audit', SOURCES[source](folder));
  await deliverOne(folder);
  console.log(`Installed from ${source}, Steadyhook delivered a signed event.`);
} finally {
  rmSync(folder, { recursive: true, force: true });
}
