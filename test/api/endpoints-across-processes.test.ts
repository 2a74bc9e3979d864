import { expect, test } from '@jest/globals';
import pLimit from 'p-limit';
import { idsOf, invalid, refusal } from '../support/answers.ts';
import { startReceiver, verifies } from '../support/receiver.ts';
import { apiAt, startSteadyhook, unique } from '../support/steadyhook.ts';

// Two processes on one database. Only the second sends, and it opens loopback to one tenant.
const database = unique('db');
const defaultPolicy = JSON.stringify({ preset: 'quick', schedule: [0, 0.05], timeout_seconds: 7 });
const { api: front } = await startSteadyhook({
  database,
  flags: ['--role', 'api', '--default-policy', defaultPolicy],
});
const { api: back } = await startSteadyhook({
  database,
  env: { STEADYHOOK_ALLOW_NETWORK: '127.0.0.1/32=trusted' },
});

test('a new endpoint, and then its new URL and secret, are used at once by another process', async () => {
  const api = apiAt(front.url, front.key, 'trusted');
  const moved = await startReceiver();
  const secret = `whsec_${Buffer.alloc(24, 7).toString('base64')}`;
  const { receiver, path } = await api.endpoint(async () => {
    await api.ok('PATCH', path, { url: moved.url, secret });
    return 503;
  });
  const { attempts } = await api.delivery((await api.publish()).deliveryId, 'succeeded');
  expect(attempts.map(({ url }) => url)).toEqual([receiver.url, moved.url]);
  expect(verifies(secret, moved.requests[0])).toBe(true);
  expect(verifies(receiver.secret, moved.requests[0])).toBe(false);
});

test('a private URL is refused with the flag that allows it, in any spelling', async () => {
  const { url } = await startReceiver();
  for (const host of ['127.0.0.1', 'localhost', '2130706433', '[::ffff:7f00:1]']) {
    const { json } = await back
      .newTenant()
      .call('POST', '/webhooks', { url: url.replace('127.0.0.1', host) });
    expect(json).toMatchObject({ status: 422, code: 'URL_NOT_ALLOWED', field: 'url' });
    expect(json.detail).toContain('--allow-network 127.0.0.0/8');
  }
});

test("Steadyhook's own API is refused even inside an allowed network", async () => {
  expect(await refusal(back.call('POST', '/webhooks', { tenant: 'trusted', url: back.url }))).toBe(
    '422 URL_NOT_ALLOWED url',
  );
});

test('an address that was allowed when saved is checked again when dialled', async () => {
  const api = front.newTenant();
  const { receiver } = await api.endpoint();
  const refused = { status_code: null, error: { code: 'address_refused' } };
  expect(await api.delivery((await api.publish()).deliveryId, 'dead_letter')).toMatchObject({
    dead_letter_reason: 'exhausted',
    attempts: [refused, refused],
  });
  expect(receiver.requests).toEqual([]);
});

test('--default-policy is what a new endpoint starts from, unless it names a preset', async () => {
  const policyOf = async (policy) => (await front.newTenant().endpoint(200, { policy })).endpoint.policy;
  expect(await policyOf(undefined)).toMatchObject(JSON.parse(defaultPolicy));
  expect(await policyOf({ jitter: 1 })).toMatchObject({ ...JSON.parse(defaultPolicy), jitter: 1 });
  for (const policy of ['quick', { preset: 'quick' }])
    expect((await policyOf(policy)).timeout_seconds).toBe(10);
});

test('simultaneous publishes with one idempotency key make one event, and all are told of it', async () => {
  const body = { type: 'a', data: {}, idempotency_key: 'k', tenant: unique('tenant') };
  const answers = await Promise.all(
    Array.from({ length: 40 }, (_, n) => (n % 2 ? front : back).post('/events', body)),
  );
  expect(answers).toEqual(answers.map(() => answers[0]));
  expect(idsOf(await front.get(`/events?tenant=${body.tenant}`))).toEqual([answers[0].id]);
});

test('a deleted key stops working at once in another process', async () => {
  const { id, key } = await front.post('/api-keys');
  await back.withKey(key).get('/webhooks');
  await front.ok('DELETE', `/api-keys/${id}`);
  expect(await refusal(back.withKey(key).call('GET', '/webhooks'))).toBe('401 UNAUTHORIZED');
});

test('a tenant has room for 1,000 endpoints', async () => {
  const api = front.newTenant();
  const { url } = await startReceiver();
  const made = await pLimit(25).map(Array.from({ length: 1000 }), () => api.post('/webhooks', { url }));
  expect(await refusal(api.call('POST', '/webhooks', { url }))).toBe(invalid('tenant'));
  await front.newTenant().post('/webhooks', { url });
  await api.ok('DELETE', `/webhooks/${made[0].id}`);
  expect((await api.call('POST', '/webhooks', { url })).status).toBe(201);
});
