import { expect, test } from '@jest/globals';
import { until } from '../support/process.js';
import { admin, unique } from '../support/steadyhook.ts';

const tokenOf = ({ url }) => new URLSearchParams(new URL(url).hash.slice(1)).get('key');

test.concurrent("a portal link is one tenant's key, and is not in the key list", async () => {
  const [ours, theirs] = [admin.newTenant(), admin.newTenant()];
  const [own, other] = await Promise.all([ours.endpoint(), theirs.endpoint()]);
  const made = await admin.call('POST', '/portal-links', { tenant: ours.tenant });
  expect(made.status).toBe(201);
  expect(made.json.url).toBe(`${admin.url}/#key=${tokenOf(made.json)}`);
  expect((Date.parse(made.json.expires_at) - Date.now()) / 3_600_000).toBeCloseTo(1, 1);

  const portal = admin.withKey(tokenOf(made.json));
  expect(await portal.get('/me')).toMatchObject({
    kind: 'tenant',
    tenant: ours.tenant,
    expires_at: made.json.expires_at,
  });
  expect((await portal.get('/webhooks')).data.map(({ id }) => id)).toEqual([own.endpoint.id]);
  expect((await portal.call('GET', other.path)).status).toBe(404);
  expect((await portal.call('POST', '/portal-links', { tenant: ours.tenant })).status).toBe(403);
  expect((await ours.get('/api-keys')).data).toEqual([]);
});

test.concurrent('a portal link stops working when it expires', async () => {
  const link = await admin.newTenant().post('/portal-links', { expires_in_seconds: 1 });
  const refusal = await until(async () => {
    const { status, json } = await admin.withKey(tokenOf(link)).call('GET', '/me');
    return status !== 200 && json;
  });
  expect(refusal).toMatchObject({ status: 401, detail: expect.stringContaining('expired') });
  expect(Date.now()).toBeGreaterThanOrEqual(Date.parse(link.expires_at));
});

test.concurrent('a token that was cut short or spliced with another is refused', async () => {
  const token = tokenOf(await admin.post('/portal-links', { tenant: unique('ü & #/+') }));
  const other = tokenOf(await admin.newTenant().post('/portal-links'));
  expect((await admin.withKey(token).get('/me')).tenant).toMatch(/^ü & #\/\+-/);
  for (const key of [
    token.slice(0, -1),
    token.split('.')[0],
    `${other.split('.')[0]}.${token.split('.')[1]}`,
  ])
    expect((await admin.withKey(key).call('GET', '/me')).status).toBe(401);
});

test.concurrent.each([
  [{}, 'tenant'],
  [{ tenant: '_system' }, 'tenant'],
  [{ tenant: 'acme', expires_in_seconds: 0 }, 'expires_in_seconds'],
  [{ tenant: 'acme', expires_in_seconds: 7 * 86_400 + 1 }, 'expires_in_seconds'],
])('no link is made for %j', async (body, field) => {
  expect((await admin.call('POST', '/portal-links', body)).json).toMatchObject({ status: 422, field });
});

test.concurrent('every kind of key can ask what it is', async () => {
  const version = expect.stringMatching(/^\d+\.\d+\.\d+/);
  expect(await admin.get('/me')).toEqual({ kind: 'admin', tenant: null, expires_at: null, version });
  const api = admin.newTenant();
  const expires_at = new Date(Date.now() + 3_600_000).toISOString();
  for (const kind of ['tenant', 'publish']) {
    const { key } = await api.post('/api-keys', { scope: kind, expires_at });
    expect(await admin.withKey(key).get('/me')).toEqual({ kind, tenant: api.tenant, expires_at, version });
  }
  expect((await admin.withKey('').call('GET', '/me')).status).toBe(401);
});
