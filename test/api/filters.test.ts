import { expect, test } from '@jest/globals';
import { admin } from '../support/steadyhook.ts';

const order = {
  amount: 150,
  currency: 'eur',
  tags: ['gift', 'rush'],
  customer: { country: 'FR' },
  note: null,
};

test.concurrent.each([
  [{ currency: 'eur' }, true],
  [{ currency: 'usd' }, false],
  [{ 'currency.trim.caller': 1 }, false],
  [{ 'customer.country': { $in: ['FR', 'DE'] } }, true],
  [{ amount: { $gte: 100, $lt: 150 } }, false],
  [{ amount: { $gt: '100' } }, false],
  [{ tags: 'rush', amount: { $ne: 0 } }, true],
  [{ note: { $exists: true }, coupon: { $exists: false } }, true],
  [
    {
      $or: [
        { amount: { $lte: 10 } },
        { $and: [{ currency: { $eq: 'eur' } }, { customer: { country: 'FR' } }] },
      ],
    },
    true,
  ],
])('the filter %j takes an order: %s', async (filter, taken) => {
  const api = admin.newTenant();
  const { endpoint } = await api.endpoint(200, { filter });
  expect(endpoint.filter).toEqual(filter);
  expect((await api.publish({ data: order })).deliveries).toHaveLength(Number(taken));
});

test.concurrent.each([
  [{ $where: 'true' }, '$where is not supported'],
  [{ name: { $regex: '^a' } }, '$regex is not supported'],
  [{ $or: [{ a: { $nin: [1] } }] }, '$nin is not supported'],
  [{ a: { $in: [{ $where: 'true' }] } }, '$where is not supported'],
  [{ a: { b: { $gt: 1 } } }, '$gt cannot stand there'],
  [{ a: { $in: 1 } }, '$in takes a list'],
  [{ $and: [] }, '$and takes a list'],
  [{ 'a.constructor': 1 }, 'constructor'],
  [[], 'a filter is an object'],
])('refuses the filter %j', async (filter, cause) => {
  const reply = await admin.newTenant().call('POST', '/webhooks', { url: 'http://127.0.0.1:9/', filter });
  expect(reply).toMatchObject({
    status: 422,
    json: { field: 'filter', detail: expect.stringContaining(cause) },
  });
});

test.concurrent('a filter can be changed and removed, and a test ignores it', async () => {
  const api = admin.newTenant();
  const { path } = await api.endpoint(200, { filter: { n: 2 } });
  await api.delivery((await api.post(`${path}/test`)).delivery_id, 'succeeded');
  await api.ok('PATCH', path, { description: 'kept' });
  expect((await api.publish()).deliveries).toHaveLength(0);
  await api.ok('PATCH', path, { filter: null });
  expect((await api.publish()).deliveries).toHaveLength(1);
});
