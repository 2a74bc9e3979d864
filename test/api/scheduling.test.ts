import { expect, test } from '@jest/globals';
import { until } from '../support/process.js';
import { admin, temporal } from '../support/steadyhook.ts';

const inSeconds = (seconds) => new Date(Date.now() + seconds * 1000).toISOString();
const workflowIs = (api, id, status) =>
  api.reaches(
    `/webhook-deliveries/${id}/workflow`,
    (run) => run.status === status && run.workflow_id === `delivery-${id}`,
  );

test.concurrent('a scheduled event sleeps on a Temporal timer, and is not sent early', async () => {
  const api = admin.newTenant();
  const { receiver } = await api.endpoint();
  const deliver_at = inSeconds(4);
  const [soon, far] = [
    await api.publish({ deliver_at }),
    await api.publish({ deliver_at: inSeconds(29 * 86_400) }),
  ];
  expect(await api.get(`/webhook-deliveries/${soon.deliveryId}`)).toMatchObject({
    deliver_at,
    next_attempt_at: deliver_at,
  });
  expect(await api.delivery(soon.deliveryId, 'succeeded')).toMatchObject({ attempt_count: 1 });
  expect(receiver.requests).toHaveLength(1);
  expect(receiver.requests[0].at).toBeGreaterThanOrEqual(Date.parse(deliver_at));

  await workflowIs(api, far.deliveryId, 'RUNNING');
  const handle = temporal().workflow.getHandle(`delivery-${far.deliveryId}`);
  await until(async () =>
    (await handle.fetchHistory()).events.some((event) => event.timerStartedEventAttributes),
  );
});

test.concurrent(
  'cancelling a scheduled delivery closes its workflow, and only it can be cancelled',
  async () => {
    const api = admin.newTenant();
    await api.endpoint();
    const { deliveryId } = await api.publish({ deliver_at: inSeconds(3600) });
    await workflowIs(api, deliveryId, 'RUNNING');
    const cancelled = { status: 'cancelled', succeeded: false, next_attempt_at: null, attempt_count: 0 };
    expect(await api.post(`/webhook-deliveries/${deliveryId}/cancel`)).toMatchObject(cancelled);
    expect(await api.post(`/webhook-deliveries/${deliveryId}/cancel`)).toMatchObject(cancelled);
    await workflowIs(api, deliveryId, 'TERMINATED');

    const sent = await api.delivery((await api.publish()).deliveryId, 'succeeded');
    expect(await api.call('POST', `/webhook-deliveries/${sent.id}/cancel`)).toMatchObject({
      status: 409,
      json: { code: 'DELIVERY_SETTLED' },
    });
  },
);

test.concurrent(
  'an event expires while it is retrying or held, and is never sent stale in bulk',
  async () => {
    const api = admin.newTenant();
    const failing = await api.endpoint(500, { policy: { schedule: [0, 600] } });
    const paused = await api.endpoint();
    await api.post(`${paused.path}/pause`);
    const { deliveries } = await api.publish({ expires_at: inSeconds(3) });
    for (const { id } of deliveries)
      expect(await api.delivery(id, 'dead_letter')).toMatchObject({ dead_letter_reason: 'expired' });

    const { id } = deliveries.find(({ endpoint_id }) => endpoint_id === paused.endpoint.id);
    await api.post(`${paused.path}/resume`);
    const since = paused.endpoint.created_at;
    expect(await api.post(`${paused.path}/replay-dead-letter?since=${since}`)).toMatchObject({
      requeued: 0,
      remaining: 0,
    });
    expect(await api.post(`${paused.path}/recoveries`, { since, include_missed: true })).toMatchObject({
      total: 0,
    });
    expect(await api.post(`/webhook-deliveries/${id}/replay`)).toMatchObject({ succeeded: true });
    expect(failing.receiver.requests.length).toBeLessThanOrEqual(1);
  },
);

test.concurrent('dropping a hold spares what is scheduled for later', async () => {
  const api = admin.newTenant();
  const { path } = await api.endpoint();
  await api.post(`${path}/pause`);
  const [due, later] = [await api.publish(), await api.publish({ deliver_at: inSeconds(3600) })];
  await api.post(`${path}/resume`, { held: 'dead_letter' });
  await api.delivery(due.deliveryId, 'dead_letter');
  await workflowIs(api, later.deliveryId, 'RUNNING');
  expect(await api.get(`/webhook-deliveries/${later.deliveryId}`)).toMatchObject({ status: 'pending' });
});

test.concurrent(
  'scheduled events use none of the rate, and one that is due does not wait behind them',
  async () => {
    const api = admin.newTenant();
    const { receiver } = await api.endpoint(200, { rate_limit: 0.01 });
    await api.publishMany(40, { deliver_at: inSeconds(3600) });
    await api.delivery((await api.publish()).deliveryId, 'succeeded');
    expect(receiver.requests).toHaveLength(1);
  },
);

test.concurrent.each([
  [{ deliver_at: inSeconds(31 * 86_400) }, 'deliver_at'],
  [{ deliver_at: inSeconds(60), expires_at: inSeconds(30) }, 'expires_at'],
  [{ deliver_at: 'tomorrow' }, 'deliver_at'],
])('refuses %j', async (fields, field) => {
  const reply = await admin.newTenant().call('POST', '/events', { type: 'a', data: {}, ...fields });
  expect(reply).toMatchObject({ status: 422, json: { field } });
});
