import { expect, test } from '@jest/globals';
import { until } from '../support/process.js';
import { startReceiver } from '../support/receiver.ts';
import { admin } from '../support/steadyhook.ts';
import { cliFor, finished, jsonLines } from './harness.ts';

async function withDeadLetters(count) {
  const api = admin.newTenant();
  const made = await api.endpoint(500, { policy: { schedule: [0] } });
  const events = await api.publishMany(count);
  const ids = events.map(({ deliveries }) => deliveries[0].id);
  for (const id of ids) await api.delivery(id, 'dead_letter');
  return { api, cli: cliFor(api), ids, ...made };
}

test.concurrent('an endpoint is created, changed, listed and deleted', async () => {
  const api = admin.newTenant();
  const cli = cliFor(api);
  const { url } = await startReceiver();
  const legacy = { header: 'X-Old', secret: 's', algorithm: 'sha256', encoding: 'hex', signed: 'body' };
  const settings = ['--events', 'a.*,b', '--ordered', '--filter', '{"n":1}', '--policy', '{"body":"data"}'];
  const made = await cli.json(
    'endpoints',
    'create',
    url,
    ...settings,
    '--legacy-signature',
    JSON.stringify(legacy),
  );
  expect(made).toMatchObject({
    subscribed_events: ['a.*', 'b'],
    filter: { n: 1 },
    policy: { body: 'data' },
    legacy_signature: { header: 'X-Old' },
  });
  const { secret: _, ...shown } = made;
  const changed = await cli.json('endpoints', 'update', made.id, '--filter', 'none', '--header', 'X-A: b');
  expect(changed).toEqual({ ...shown, ordered: true, filter: null, headers: { 'X-A': '***' } });
  expect((await cli('endpoints')).stdout).toMatch(
    new RegExp(`^ID +TENANT.*\n${made.id} .* active .* ${url}\n$`),
  );
  expect((await cli('endpoints', 'delete', made.id)).code).toBe(2);
  await cli.json('endpoints', 'delete', made.id, '--yes');
  expect(await cli.json('endpoints')).toEqual([]);
});

test.concurrent(
  "a receiver's reply cannot send escapes to the terminal, and a failed ping exits 1",
  async () => {
    const api = admin.newTenant();
    const cli = cliFor(api);
    const body = '\x1b]0;title\x07\x9b2J\u202e\nforged line';
    const { endpoint } = await api.endpoint({ status: 500, body }, { policy: { schedule: [0] } });
    const { deliveryId } = await api.publish({ reference: body });
    await api.delivery(deliveryId, 'dead_letter');
    const [ping, text, json] = await Promise.all([
      cli('endpoints', 'ping', endpoint.id),
      cli('deliveries', 'show', deliveryId),
      cli('deliveries', 'show', deliveryId, '--json'),
    ]);
    expect(ping.code).toBe(1);
    for (const { stdout, stderr } of [ping, text, json]) {
      expect(stdout).toContain(String.raw`\u001b]0;title\u0007\u009b2J\u202e\nforged line`);
      expect(stdout + stderr).toMatch(/^[ -~\n]*$/);
    }
    expect(JSON.parse(json.stdout).attempts[0].response_body).toBe(body);
  },
);

test.concurrent('scheduled and blocked deliveries are shown, cancelled and erased', async () => {
  const api = admin.newTenant();
  const cli = cliFor(api);
  const { receiver } = await api.endpoint(500, { ordered: true, policy: { schedule: [0, 3600] } });
  const { deliveryId: front } = await api.publish({ ordering_key: 'k' });
  await api.delivery(front, 'retrying');
  const behind = await cli.json('publish', 'a', '{"n":2}', '--ordering-key', 'k');
  const later = await cli.json('publish', 'a', '{"n":1.10}', '--deliver-at', '2h', '--expires-at', '3h');
  const { deliver_at, expires_at } = await api.get(`/events/${later.id}`);
  expect([deliver_at, expires_at].map((at) => Math.round((Date.parse(at) - Date.now()) / 3.6e6))).toEqual([
    2, 3,
  ]);
  const { stdout, stderr } = await cli('deliveries', '--limit', 2);
  expect(stdout).toMatch(new RegExp(`next at .*\n.*blocked by ${front}\n$`));
  expect(stderr).toContain('more than 2');

  receiver.answer = 200;
  await cli.json('deliveries', 'cancel', front);
  await api.delivery(behind.deliveries[0].id, 'succeeded');
  expect((await cli('events', 'show', later.id)).stdout).toContain('"data":{"n":1.10}');
  await cli.json('events', 'erase', later.id, '--yes');
  expect((await api.call('GET', `/events/${later.id}`)).status).toBe(404);
});

test.concurrent('a refusal is one line and exits 1', async () => {
  const api = { ...admin.newTenant(), key: 'wrong' };
  expect(await cliFor(api)('deliveries')).toEqual({
    code: 1,
    stdout: '',
    stderr: expect.stringMatching(/^steadyhook: This API key is not known.*\n$/),
  });
});

test.concurrent('following prints each change of a delivery once', async () => {
  const { api, cli, ids, receiver } = await withDeadLetters(1);
  const running = cli.start('deliveries', '--follow', '--json');
  await running.printed(ids[0]);
  receiver.answer = 200;
  await api.post(`/webhook-deliveries/${ids[0]}/replay`);
  const { deliveryId } = await api.publish();
  const rows = () => jsonLines(running.stdout).map(({ id, status }) => `${id} ${status}`);
  await until(() => [ids[0], deliveryId].every((id) => rows().includes(`${id} succeeded`)));
  await running.kill();
  expect(rows()[0]).toBe(`${ids[0]} dead_letter`);
  expect(rows()).toEqual([...new Set(rows())]);
});

test.concurrent('replay counts, waits out a pause, and sends every dead letter', async () => {
  const { api, cli, ids, receiver, endpoint, path } = await withDeadLetters(3);
  expect((await cli('replay', ids[0])).code).toBe(1);
  await api.delivery(ids[0], 'dead_letter');
  expect(await cli.json('replay', endpoint.id, '--since', '2h', '--dry-run')).toMatchObject({ total: 3 });
  receiver.answer = 200;
  await api.post(`${path}/pause`);
  const running = cli.start('replay', endpoint.id, '--since', '2020-01-01');
  await running.printed('the endpoint is paused');
  await cli.json('endpoints', 'resume', endpoint.id);
  const { code, stdout } = await finished(running);
  expect([code, stdout]).toEqual([0, expect.stringContaining('completed: 3 of 3 deliveries requeued')]);
  for (const id of ids) await api.delivery(id, 'succeeded');
});

test.concurrent('a replay that is cancelled exits 1', async () => {
  const { api, cli, endpoint, path } = await withDeadLetters(1);
  await api.post(`${path}/pause`);
  const running = cli.start('replay', endpoint.id, '--since', '1h');
  await running.printed('Replaying 1 delivery');
  const [{ id }] = await cli.json('recoveries', endpoint.id);
  await cli.json('recoveries', 'cancel', id);
  expect(await running.exited).toBe(1);
});

test.concurrent('listen registers itself, verifies, fails when told to, and cleans up', async () => {
  const api = admin.newTenant();
  const running = cliFor(api).start('listen', '--fail-first', 1, '--json');
  await running.printed('Listening');
  const [{ id, url }] = (await api.get('/webhooks')).data;
  await api.ok('PATCH', `/webhooks/${id}`, { policy: { schedule: [0, 0.1], header_prefix: 'x-acme-' } });
  const { deliveryId } = await api.publish();
  await api.delivery(deliveryId, 'succeeded');
  expect((await fetch(url, { method: 'POST', body: '{}' })).status).toBe(401);
  expect(await running.kill('SIGINT')).toBe(0);
  expect(jsonLines(running.stdout)).toMatchObject([
    { delivery_id: deliveryId, attempt: 1, verified: true, status: 503 },
    { delivery_id: deliveryId, attempt: 2, verified: true, status: 200 },
    { verified: false, status: 401 },
  ]);
  expect((await api.get('/webhooks')).data).toEqual([]);
});

test.concurrent('listen can stand in for an endpoint that it kept', async () => {
  const api = admin.newTenant();
  const first = cliFor(api).start('listen', '--keep');
  await first.printed('Listening');
  await first.kill();
  const [{ id }] = (await api.get('/webhooks')).data;
  const second = cliFor(api).start('listen', '--endpoint', id);
  await second.printed('Listening');
  const ping = await api.post(`/webhooks/${id}/ping?check_signature=true`);
  expect(ping).toMatchObject({ succeeded: true, rejects_bad_signature: true });
  await second.kill();
  expect(second.stdout).toMatch(/signature ok {2}answered 200\n.*webhook\.test.*\n.*NOT VERIFIED/);
});
