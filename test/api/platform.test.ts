import { expect, test } from '@jest/globals';
import {
  deliveriesReach,
  EPOCH,
  expectProblem,
  ONE_TRY,
  publishUntil,
  workflowReaches,
} from '../support/outages.ts';
import { gate } from '../support/receiver.ts';
import { apiAt, startSteadyhook, temporal } from '../support/steadyhook.ts';

// The switch and the tenant _system are shared by a whole installation.
const { api: admin } = await startSteadyhook();
const system = apiAt(admin.url, admin.key, '_system');

test('while the switch is off nothing is sent and no step is used', async () => {
  const api = admin.newTenant();
  const first = gate();
  const { receiver, endpoint, path } = await api.endpoint(first.answer, {
    policy: { ...ONE_TRY, schedule: [0, 0.1] },
    livemode: false,
  });
  const { deliveryId } = await api.publish({ livemode: false });
  await receiver.received(1);
  expect(await admin.get('/system/delivery')).toEqual({ enabled: true });
  expect(await admin.ok('PUT', '/system/delivery', { enabled: false })).toEqual({ enabled: false });

  const waiting = await api.publish({ livemode: false });
  first.open(500);
  await workflowReaches(temporal(), `delivery-${deliveryId}`, 'COMPLETED');
  for (const [route, body] of [
    [`${path}/ping`],
    [`${path}/test`],
    ['/webhooks/sandbox/events', { endpoint_id: endpoint.id, type: 'a.b' }],
    [`/webhook-deliveries/${deliveryId}/replay`],
    [`${path}/deliveries/${deliveryId}/retry`],
    [`${path}/replay-dead-letter?since=${EPOCH}`],
  ]) {
    await expectProblem(api.call('POST', route, body), 409, 'WEBHOOKS_DISABLED');
  }
  await expectProblem(api.call('PUT', '/system/delivery', { enabled: true }), 422, 'VALIDATION_FAILED');
  expect(await admin.get('/system/delivery')).toEqual({ enabled: false });
  expect((await api.get(`${path}/deliveries`)).data).toMatchObject([
    { id: waiting.deliveryId, status: 'pending', attempt_count: 0 },
    { status: 'retrying', attempt_count: 1 },
  ]);
  expect(receiver.requests).toHaveLength(1);

  receiver.answer = 200;
  await admin.ok('PUT', '/system/delivery', { enabled: true });
  await deliveriesReach(api, path, 'succeeded', 2);
  expect(receiver.requests).toHaveLength(3);
});

test("notifications are published to _system, apart from those about _system's own endpoints", async () => {
  const fragile = { policy: { ...ONE_TRY, pause_threshold: 1 } };
  const operator = await system.endpoint(200);
  const broken = await system.endpoint(500, { ...fragile, subscribed_events: ['endpoint.*'] });
  const api = admin.newTenant();
  const { endpoint } = await api.endpoint(500, fragile);
  await publishUntil(api, 'dead_letter');

  const { data } = await api.reaches('/notifications', (page) => page.data.length === 2);
  const requests = await operator.receiver.received(2);
  for (const { id, type, message } of data) {
    expect(requests.find(({ json }) => json.type === type).json.data).toEqual({
      notification_id: id,
      tenant: api.tenant,
      endpoint_id: endpoint.id,
      message,
    });
  }

  await system.reaches(broken.path, 'paused');
  await system.reaches('/notifications', (page) => page.data.length === 2);
  expect((await system.get('/events')).data).toHaveLength(2);
});

test('_system has no keys, and takes no events from outside', async () => {
  await expectProblem(system.call('POST', '/api-keys'), 422, 'VALIDATION_FAILED');
  await expectProblem(
    system.call('POST', '/events', { type: 'endpoint.paused', data: {} }),
    422,
    'VALIDATION_FAILED',
  );
});
