import { expect, test } from '@jest/globals';
import { until } from '../support/process.js';
import { admin, temporal } from '../support/steadyhook.ts';

test('a receiver goes down overnight, and loses nothing', async () => {
  const api = admin.newTenant();
  const policy = { preset: 'quick', schedule: [0, 0.1, 0.1], pause_threshold: 7 };
  const { receiver, endpoint, path } = await api.endpoint(200, { policy, max_in_flight: 1 });
  const evening = await api.publish();
  await api.delivery(evening.deliveryId, 'succeeded');

  // Two events use up their schedules, and the third one's first attempt is the seventh failure.
  receiver.answer = 503;
  const dead = [];
  for (let n = 0; n < 2; n++) dead.push(await api.delivery((await api.publish()).deliveryId, 'dead_letter'));
  const interrupted = await api.publish();
  expect(await api.reaches(path, 'paused')).toMatchObject({
    enabled: false,
    consecutive_failures: 7,
    paused_reason: '7 failed attempts in a row, the last with HTTP 503',
  });
  await expect(temporal().workflow.getHandle(dead[0].workflow_id).result()).rejects.toMatchObject({
    cause: { type: 'DeadLetter' },
  });

  const overnight = await api.publishMany(20);
  await api.delivery(interrupted.deliveryId, 'held');
  expect((await api.get(`${path}/deliveries?status=held`)).data).toHaveLength(21);
  expect(receiver.requests).toHaveLength(8);
  const told = await api.reaches('/notifications', ({ data }) => data.length === 2);
  expect(told.data.map(({ type }) => type).toSorted((a, b) => a.localeCompare(b))).toEqual([
    'delivery.dead_lettered',
    'endpoint.paused',
  ]);
  expect(told.data[0].endpoint_id).toBe(endpoint.id);

  receiver.answer = 200;
  const replay = `${path}/replay-dead-letter?since=${endpoint.created_at}`;
  expect((await api.call('POST', replay)).json.code).toBe('ENDPOINT_PAUSED');
  expect(await api.post(`${path}/ping`)).toMatchObject({ succeeded: true, status_code: 200 });
  const morning = receiver.requests.length;
  expect(await api.post(`${path}/resume`)).toMatchObject({
    status: 'active',
    consecutive_failures: 0,
    paused_at: null,
  });
  expect(await api.post(replay)).toMatchObject({ requeued: 2, remaining: 0, skipped: 0 });

  await until(async () => (await api.get(`${path}/deliveries?status=succeeded`)).data.length === 24);
  const owed = [...dead.map(({ event_id }) => event_id), interrupted.id, ...overnight.map(({ id }) => id)];
  const arrived = receiver.requests.slice(morning).map(({ json }) => json.event_id);
  expect(new Set(arrived)).toEqual(new Set(owed));
  expect(arrived).toHaveLength(owed.length);
  expect((await api.get('/webhook-deliveries?succeeded=false')).data).toEqual([]);
});
