import { expect, test } from '@jest/globals';
import { until } from '../support/process.js';
import { admin, startSteadyhook } from '../support/steadyhook.ts';

const since = '2020-01-01T00:00:00Z';
const eventIds = (receiver) => receiver.requests.map(({ json }) => json.event_id);

/** Dropping a hold is the quickest way to many dead letters. */
async function deadLetter(api, path, count, fields = {}) {
  await api.post(`${path}/pause`);
  const events = await api.publishMany(count, fields);
  await api.post(`${path}/resume`, { held: 'dead_letter' });
  return events.map(({ id }) => id);
}

async function recover(api, path, body = {}) {
  const { id } = await api.post(`${path}/recoveries`, { since, ...body });
  return api.reaches(`/recoveries/${id}`, 'completed');
}

test.concurrent(
  'a recovery replays the dead letters asked for, once, and a dry run only counts',
  async () => {
    const api = admin.newTenant();
    const { receiver, path } = await api.endpoint();
    const orders = await deadLetter(api, path, 5);
    const refunds = await deadLetter(api, path, 3, { type: 'refund.made' });
    const count = async (body) =>
      (await api.post(`${path}/recoveries?dry_run=true`, { since, ...body })).total;
    expect([
      await count({}),
      await count({ event_types: ['refund.*'] }),
      await count({ until: '2021-01-01T00:00:00Z' }),
    ]).toEqual([8, 3, 0]);
    expect((await api.get(`${path}/recoveries`)).data).toEqual([]);

    expect(await recover(api, path, { event_types: ['order.created'] })).toMatchObject({
      total: 5,
      requeued: 5,
    });
    const together = await Promise.all([recover(api, path), recover(api, path)]);
    expect(together[0].requeued + together[1].requeued).toBe(3);
    await api.reaches(`${path}/deliveries?status=succeeded`, ({ data }) => data.length === 8);
    expect(await recover(api, path, { include_missed: true })).toMatchObject({ total: 0, requeued: 0 });
    expect(eventIds(receiver).toSorted((a, b) => a.localeCompare(b))).toEqual([...orders, ...refunds]);
  },
);

test.concurrent(
  'include_missed sends what a new or disabled endpoint never got, in order, and nothing else',
  async () => {
    const api = admin.newTenant();
    const keyed = { ordering_key: 'a' };
    const beforeItExisted = await api.publish(keyed);
    await api.publish({ type: 'other.thing' });
    await api.publish({ data: { n: 0 } });
    await api.publish({ livemode: false });
    const { receiver, path } = await api.endpoint(200, {
      subscribed_events: ['order.*'],
      filter: { n: 1 },
      ordered: true,
    });
    await api.delivery((await api.post(`${path}/test`)).delivery_id, 'succeeded');
    await api.delivery((await api.publish()).deliveryId, 'succeeded');
    await api.post(`${path}/pause`);
    await api.post(`/webhook-deliveries/${(await api.publish()).deliveryId}/cancel`);
    const cancelledWithQueue = await api.publish(keyed);
    await api.post(`${path}/disable`);
    const whileDisabled = await api.publish(keyed);
    expect((await api.call('POST', `${path}/recoveries`, { since })).json.code).toBe('ENDPOINT_DISABLED');
    await api.post(`${path}/resume`);

    expect(await recover(api, path)).toMatchObject({ requeued: 0 });
    const started = await api.call('POST', `${path}/recoveries`, { since, include_missed: true });
    expect(started).toMatchObject({ status: 202, json: { status: 'running', total: 3, requeued: 0 } });
    await api.reaches(`/recoveries/${started.json.id}`, 'completed');
    await receiver.received(5);
    expect(eventIds(receiver).slice(2)).toEqual([
      beforeItExisted.id,
      cancelledWithQueue.id,
      whileDisabled.id,
    ]);
    expect((await api.get(`/webhook-deliveries?event_id=${whileDisabled.id}`)).data).toHaveLength(1);
    expect(await recover(api, path, { include_missed: true })).toMatchObject({ requeued: 0 });
  },
);

test.concurrent('a recovery ends even if every replay fails at once', async () => {
  const api = admin.newTenant();
  const { path } = await api.endpoint(400, { policy: 'quick' });
  await deadLetter(api, path, 3);
  expect(await recover(api, path, { rate_limit: 1 })).toMatchObject({ requeued: 3 });
});

test.concurrent(
  'a recovery keeps its pace, waits while the endpoint is paused, and can be cancelled',
  async () => {
    const api = admin.newTenant();
    const { receiver, path } = await api.endpoint();
    await deadLetter(api, path, 100);
    await api.post(`${path}/pause`);
    const { id } = await api.post(`${path}/recoveries`, { since, rate_limit: 2 });
    // Another recovery, started later, runs to its end while this one stands still.
    const other = admin.newTenant();
    await recover(other, (await other.endpoint()).path);
    expect(await api.get(`/recoveries/${id}`)).toMatchObject({ status: 'running', total: 100, requeued: 0 });

    const resumedAt = Date.now();
    await api.post(`${path}/resume`);
    await receiver.received(5);
    const { status, requeued } = await api.post(`/recoveries/${id}/cancel`);
    expect(status).toBe('cancelled');
    expect(requeued).toBeLessThanOrEqual(2 + (2 * (Date.now() - resumedAt)) / 1000);
    await receiver.received(requeued);
    expect((await api.post(`${path}/recoveries?dry_run=true`, { since })).total).toBe(100 - requeued);
  },
);

test.concurrent('a recovery goes on after a restart, and sends each dead letter once', async () => {
  const flags = ['--events-per-workflow', 100];
  const { api, server, database, port } = await startSteadyhook({ flags });
  const { receiver, path } = await api.endpoint(200, { policy: 'patient' });
  const dead = await deadLetter(api, path, 400);
  const { id } = await api.post(`${path}/recoveries`, { since, rate_limit: 100 });
  await receiver.received(1);
  await server.kill();
  expect(receiver.requests.length).toBeLessThan(400);

  await startSteadyhook({ flags, database, port });
  expect(await api.reaches(`/recoveries/${id}`, 'completed')).toMatchObject({ total: 400, requeued: 400 });
  await until(async () => (await api.get(`${path}/deliveries?status=pending`)).data.length === 0);
  expect(eventIds(receiver).toSorted((a, b) => a.localeCompare(b))).toEqual(dead);
});

test.concurrent('a tenant key may run five recoveries at once', async () => {
  const api = admin.newTenant();
  const { path } = await api.endpoint();
  await api.post(`${path}/pause`);
  const tenant = api.withKey((await api.post('/api-keys')).key);
  const started = [];
  while (started.length < 5) started.push(await tenant.post(`${path}/recoveries`, { since }));
  expect((await tenant.call('POST', `${path}/recoveries`, { since })).json.code).toBe('RATE_LIMITED');
  await tenant.post(`/recoveries/${started[0].id}/cancel`);
  expect((await tenant.call('POST', `${path}/recoveries`, { since })).status).toBe(202);
});
