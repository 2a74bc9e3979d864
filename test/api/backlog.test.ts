import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { deliveriesReach, publishUntil } from '../support/outages.ts';
import { gate } from '../support/receiver.ts';
import { admin } from '../support/steadyhook.ts';

test.concurrent('1,000 events for a receiver that hangs do not hold up a healthy one', async () => {
  const api = admin.newTenant();
  const hanging = await api.endpoint(gate().answer, {
    subscribed_events: ['slow'],
    policy: { timeout_seconds: 60 },
  });
  await api.endpoint(200, { subscribed_events: ['quick'] });
  const [first] = await api.publishMany(1000, { type: 'slow' });
  await hanging.receiver.received(2);

  await publishUntil(api, 'succeeded', { type: 'quick' });
  // The healthy delivery is over while the very first of the thousand still hangs.
  expect((await api.get(`/webhook-deliveries/${first.deliveries[0].id}`)).attempt_count).toBe(0);
  expect(hanging.receiver.requests).toHaveLength(2);
  await api.ok('DELETE', hanging.path);
});

async function drain(count, answer, settings) {
  const api = admin.newTenant();
  const { receiver, path } = await api.endpoint(answer, settings);
  await api.post(`${path}/pause`);
  await api.publishMany(count);
  const resumedAt = Date.now();
  await api.post(`${path}/resume`);
  await receiver.received(count, 50_000);
  await deliveriesReach(api, path, 'succeeded', count);
  expect(receiver.requests).toHaveLength(count);
  return { receiver, resumedAt };
}

test.concurrent('a backlog drains within max_in_flight', async () => {
  const { receiver } = await drain(60, () => sleep(200, 200), { max_in_flight: 4 });
  expect(receiver.mostOpen).toBeLessThanOrEqual(4);
  expect(receiver.mostOpen).toBeGreaterThan(1);
});

test.concurrent('a backlog drains within rate_limit', async () => {
  const { receiver, resumedAt } = await drain(30, 200, { rate_limit: 5 });
  // A busy machine can only make a request later, so this bound holds on any.
  const early = receiver.requests.filter(({ at }, index) => at < resumedAt + index * 200 - 5);
  expect(early).toEqual([]);
});
