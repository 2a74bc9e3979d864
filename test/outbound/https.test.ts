import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { generate } from 'selfsigned';
import { Webhook } from 'standardwebhooks';
import { proxy, receiver, SECRET, senderWith, webhook } from './harness.ts';

const DAY = 86_400_000;
const AUTHORITY = [{ name: 'basicConstraints', cA: true }];
const SERVER = [
  {
    name: 'subjectAltName',
    altNames: [
      { type: 2, value: 'hooks.test' },
      { type: 7, ip: '127.0.0.1' },
    ],
  },
];

async function certificate(name, extensions, ca, daysLeft = 1) {
  const { private: key, cert } = await generate([{ name: 'commonName', value: name }], {
    keyType: 'ec',
    algorithm: 'sha256',
    notBeforeDate: new Date(Date.now() - 2 * DAY),
    notAfterDate: new Date(Date.now() + daysLeft * DAY),
    extensions,
    ca,
  });
  return { key, cert };
}

const root = await certificate('root', AUTHORITY);
const intermediate = await certificate('intermediate', AUTHORITY, root);
const leaf = await certificate('hooks.test', SERVER, intermediate);
const chain = (...certificates) => ({
  key: certificates[0].key,
  cert: certificates.map(({ cert }) => cert).join('\n'),
});
const valid = chain(leaf, intermediate);

let child, folder;
beforeAll(async () => {
  folder = await mkdtemp(join(tmpdir(), 'steadyhook-tls-'));
  await writeFile(join(folder, 'root.pem'), root.cert);
  const script = fileURLToPath(new URL('child-sender.js', import.meta.url));
  child = spawn('sh', ['-c', 'ulimit -n 512 && exec "$0" "$1"', process.execPath, script], {
    env: { ...process.env, NODE_EXTRA_CA_CERTS: join(folder, 'root.pem') },
    stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
    serialization: 'advanced',
  });
  await once(child, 'message');
});
afterAll(async () => {
  child.kill();
  await rm(folder, { recursive: true });
});

/** Sends from the process that trusts our root. */
async function post(url, overrides, setup) {
  child.send({ request: webhook(url, overrides), ...setup });
  return (await once(child, 'message'))[0];
}

const secure = (answer) => receiver(answer, valid);
const redirectTo =
  (location, status = 307) =>
  (response) =>
    response.writeHead(status, { location }).end();
const failure = (code, text) => ({
  statusCode: null,
  error: { code, message: expect.stringContaining(text) },
});

describe('TLS', () => {
  test('a private CA is trusted only through NODE_EXTRA_CA_CERTS', async () => {
    const { url, requests } = await receiver(undefined, chain(leaf, intermediate, root));
    expect(await senderWith().post(url)).toMatchObject(
      failure('tls', 'private CA, name that CA in NODE_EXTRA_CA_CERTS'),
    );
    expect(requests).toHaveLength(0);
    expect((await post(url)).statusCode).toBe(200);
  });

  test.each([
    { text: 'has expired', make: () => certificate('hooks.test', SERVER, root, -1) },
    { text: 'chain is incomplete', make: () => leaf },
    { text: 'self-signed', make: () => certificate('hooks.test', SERVER) },
    { text: 'another host name', make: () => valid, host: 'other.test' },
    { text: 'does not speak TLS', make: () => null },
  ])('the error says $text', async ({ text, make, host = 'hooks.test' }) => {
    const { port, requests } = await receiver(undefined, await make());
    expect(await post(`https://${host}:${port}/`)).toMatchObject(failure('tls', text));
    expect(requests).toHaveLength(0);
  });

  test('the receiver is greeted by name, directly and through a proxy', async () => {
    const [{ port, requests }, via] = [await secure(), await proxy()];
    await post(`https://hooks.test:${port}/`);
    await post(`https://hooks.test:${port}/`, {}, { proxyUrl: via.url });
    expect(requests.map(({ servername }) => servername)).toEqual(['hooks.test', 'hooks.test']);
    expect(via.tunnels.map(({ to }) => to)).toEqual([`127.0.0.1:${port}`]);
    expect(await post(`https://other.test:${port}/`, {}, { proxyUrl: via.url })).toMatchObject(
      failure('tls', 'another host'),
    );
  });

  test('an unrequested 100 is passed over', async () => {
    const { url } = await secure((response) => response.writeContinue(() => response.writeHead(201).end()));
    expect((await post(url)).statusCode).toBe(201);
  });
});

describe('redirects', () => {
  test.each([301, 302, 303, 307, 308])('a %i keeps the signed POST', async (status) => {
    const last = await secure();
    const first = await secure(redirectTo(`${last.url}/new?x=%2B`, status));
    expect((await post(first.url, { maxRedirects: 1 })).statusCode).toBe(200);
    const [{ method, url, body, headers }] = last.requests;
    expect([method, url]).toEqual(['POST', '/new?x=%2B']);
    expect(new Webhook(SECRET).verify(body, headers)).toEqual({ ok: true });
  });

  test('custom headers and credentials stay with their origin', async () => {
    const other = await secure();
    const home = await secure((response, count) =>
      redirectTo(count === 1 ? 'moved' : `https://x:y@127.0.0.1:${other.port}`)(response),
    );
    await post(`https://a:b@127.0.0.1:${home.port}/v1/hook`, {
      maxRedirects: 3,
      headers: [['X-Token', 't']],
    });
    expect(home.requests[1]).toMatchObject({
      url: '/v1/moved',
      headers: { 'x-token': 't', authorization: 'Basic YTpi' },
    });
    expect(other.requests[0].headers).not.toHaveProperty('x-token');
    expect(other.requests[0].headers).not.toHaveProperty('authorization');
  });

  test.each([
    ['http://127.0.0.1', 'must lead to https'],
    ['gopher://127.0.0.1', 'not an HTTP URL'],
    ['https://private.test', 'not a public address'],
    ['https://127.0.0.1', "Steadyhook's own"],
  ])('a hop to %s is refused: %s', async (origin, text) => {
    const last = await secure();
    const first = await secure(redirectTo(`${origin}:${last.port}/`));
    const own = text.includes('own') ? [{ host: '127.0.0.1', port: last.port }] : [];
    expect(await post(first.url, { maxRedirects: 3 }, { own })).toMatchObject(
      failure('redirect_refused', text),
    );
    expect(last.connections).toBe(0);
  });

  test('one hop too many is refused', async () => {
    const { url, requests } = await secure(redirectTo('/again'));
    expect(await post(url, { maxRedirects: 3 })).toMatchObject(
      failure('redirect_refused', 'max_redirects is 3'),
    );
    expect(requests).toHaveLength(4);
  });

  test('when none is allowed, a 3xx is an ordinary failure that shows the Location', async () => {
    const { url, requests } = await secure(redirectTo('/new', 301));
    expect(await post(url)).toMatchObject({ ...failure('http_status', `${url}/new`), statusCode: 301 });
    expect(requests).toHaveLength(1);
  });

  test('all hops share the deadline', async () => {
    const { url } = await secure((response) => setTimeout(() => redirectTo('/again')(response), 200));
    expect((await post(url, { maxRedirects: 3, timeoutMs: 500 })).error.code).toBe('timeout');
  });
});

test("running out of file descriptors is our fault, not the endpoint's", async () => {
  const { url } = await secure();
  expect(await post(url, {}, { withoutDescriptors: true })).toEqual({ rejectedWith: 'EMFILE' });
  expect((await post(url)).statusCode).toBe(200);
});
