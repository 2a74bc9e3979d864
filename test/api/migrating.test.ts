import { createHmac } from 'node:crypto';
import { expect, test } from '@jest/globals';
import { verify } from '@octokit/webhooks-methods';
import { admin, mongodb } from '../support/steadyhook.ts';

const secret = ' any old sécret, $not base64 ';
const github = {
  header: 'X-Hub-Signature-256',
  secret,
  algorithm: 'sha256',
  encoding: 'hex',
  prefix: 'sha256=',
  signed: 'body',
};
const data = '{ "id":9007199254740993,\n"price":1.10, "name":"Zoë 😀\\u00e9" }';

const githubAccepts = ({ body, headers }, key = secret) => verify(key, body, headers['x-hub-signature-256']);

test.concurrent("a receiver built on GitHub's verifier needs no change", async () => {
  const api = admin.newTenant();
  const policy = { body: 'data', schedule: [0, 0.1] };
  const { receiver, path } = await api.endpoint(200, { policy, legacy_signature: github });
  receiver.answer = async (request) =>
    receiver.requests.length === 1 ? 503 : (await githubAccepts(request)) ? 200 : 401;

  const { deliveries } = await api.post('/events', `{"type":"push","data":${data}}`);
  expect((await api.delivery(deliveries[0].id, 'succeeded')).request_body).toBe(data);
  expect(await api.post(`/webhook-deliveries/${deliveries[0].id}/replay`)).toMatchObject({ succeeded: true });
  expect(receiver.requests.map(({ body }) => body)).toEqual([data, data, data]);
  expect(await api.post(`${path}/ping`)).toMatchObject({ succeeded: true });
  // The receiver checks the standard signature of each request as well.
  for (const request of receiver.requests) {
    expect(await githubAccepts(request)).toBe(true);
    expect(await githubAccepts(request, secret.trim())).toBe(false);
  }
});

test.concurrent('a ping can tell that a receiver checks only the old signature', async () => {
  const api = admin.newTenant();
  const { receiver, path } = await api.endpoint(
    async (request) => ((await githubAccepts(request)) ? 200 : 401),
    { legacy_signature: github },
  );
  receiver.secret = undefined;
  expect(await api.post(`${path}/ping?check_signature=true`)).toMatchObject({
    succeeded: true,
    rejects_bad_signature: true,
  });
});

test.concurrent.each([
  ['sha256', 'hex', 't={timestamp},v1=', 'timestamp.body'],
  ['sha256', 'base64', undefined, 'body'],
  ['sha1', 'hex', 'sha1=', 'body'],
  ['sha512', 'base64', undefined, 'timestamp.body'],
])('%s in %s after %j signs the %s', async (algorithm, encoding, prefix, signed) => {
  const api = admin.newTenant();
  const legacy_signature = { header: 'X-Signature', secret, algorithm, encoding, prefix, signed };
  const { receiver } = await api.endpoint(200, { legacy_signature });
  await api.publish();
  const [{ body, headers }] = await receiver.received(1);
  const timestamp = headers['webhook-timestamp'];
  const digest = createHmac(algorithm, secret)
    .update(signed === 'body' ? body : `${timestamp}.${body}`)
    .digest(encoding);
  expect(headers['x-signature']).toBe((prefix ?? '').replace('{timestamp}', timestamp) + digest);
});

test.concurrent('the old secret is never shown, survives other changes, and goes when removed', async () => {
  const api = admin.newTenant();
  const { receiver, endpoint, path } = await api.endpoint(200, {
    policy: { body: 'data' },
    legacy_signature: github,
  });
  const read = await api.get(path);
  expect(read.legacy_signature).toEqual({ ...github, secret: '***' });
  await api.ok('PATCH', path, read);
  await api.post(`${path}/rotate-secret`);
  const delivery = await api.delivery((await api.publish()).deliveryId, 'succeeded');
  expect(await githubAccepts(receiver.requests[0])).toBe(true);
  const stored = await mongodb().collection('endpoints').findOne({ _id: endpoint.id });
  expect(stored.tenant).toBe(api.tenant);
  expect(JSON.stringify([endpoint, delivery, stored])).not.toContain(secret);

  await api.ok('PATCH', path, { legacy_signature: null, policy: { body: null } });
  await api.publish();
  const [, { headers, json }] = await receiver.received(2);
  expect(headers).not.toHaveProperty('x-hub-signature-256');
  expect(json).toMatchObject({ type: 'order.created', data: { n: 1 } });
});

test.concurrent.each([
  { header: 'Webhook-Signature' },
  { header: 'X-Team' },
  { prefix: 'a\r\nb' },
  { algorithm: 'md5' },
  { secret: '' },
  { secret: '***' },
])('a legacy signature with %j is refused', async (change) => {
  const settings = {
    url: 'http://127.0.0.1/never-saved',
    headers: { 'x-team': 'a' },
    legacy_signature: { ...github, ...change },
  };
  expect((await admin.newTenant().call('POST', '/webhooks', settings)).json).toMatchObject({
    status: 422,
    field: expect.stringMatching(/^legacy_signature\./),
  });
});
