import { expect, test } from '@jest/globals';
import { expectProblem, ONE_TRY, publishUntil } from '../support/outages.ts';
import { admin, mongodb, unique } from '../support/steadyhook.ts';

const ORDER = {
  type: 'object',
  properties: { total: { type: 'integer' } },
  required: ['total'],
  additionalProperties: false,
};

async function register(fields) {
  const type = unique('typed');
  await admin.ok('PUT', `/event-types/${type}`, fields);
  return { type, typePath: `/event-types/${type}` };
}

test.concurrent('an event type is replaced whole, read with any key, and deleted', async () => {
  const fields = { description: 'An order', schema: ORDER, example: { total: 1 }, replay_as: 'new_event' };
  const { type, typePath } = await register(fields);
  const read = await admin.get(typePath);
  expect(read).toMatchObject({ name: type, ...fields });
  expect(await admin.ok('PUT', typePath, read)).toEqual(read);
  for (const scope of ['tenant', 'publish']) {
    const api = admin.withKey((await admin.newTenant().post('/api-keys', { scope })).key);
    expect(await api.get(typePath)).toEqual(read);
    expect((await api.get('/event-types?limit=500')).data).toContainEqual(read);
  }

  expect(await admin.ok('PUT', typePath, {})).toEqual({
    ...read,
    description: null,
    schema: null,
    example: null,
    replay_as: null,
  });
  expect((await admin.call('DELETE', typePath)).status).toBe(204);
  for (const method of ['GET', 'DELETE']) await expectProblem(admin.call(method, typePath), 404, 'NOT_FOUND');
});

test.concurrent.each([
  [{ type: 'thing' }],
  [{ $ref: '#/$defs/missing' }],
  [{ properties: { a: { pattern: '(' } } }],
  [{ $async: true, required: ['a'] }],
])('the unusable schema %j is refused, and the old one stays', async (schema) => {
  const { typePath } = await register({ schema: ORDER });
  const { json } = await expectProblem(admin.call('PUT', typePath, { schema }), 422, 'VALIDATION_FAILED');
  expect(json.field).toBe('schema');
  expect((await admin.get(typePath)).schema).toEqual(ORDER);
});

test.concurrent.each([
  [
    {
      $schema: 'http://json-schema.org/draft-07/schema#',
      properties: { a: { items: [{ type: 'string' }] } },
    },
    { a: [1] },
  ],
  [{ $schema: 'https://json-schema.org/draft/2019-09/schema', dependentRequired: { a: ['b'] } }, { a: 1 }],
  [{ properties: { a: { prefixItems: [{ type: 'string' }] } } }, { a: [1] }],
  [{ properties: { a: { format: 'email' } } }, { a: 'nobody' }],
  [{ required: ['constructor'] }, {}],
])('the schema %j warns of %j', async (schema, data) => {
  const { type } = await register({ schema });
  expect((await admin.newTenant().publish({ type, data })).warnings).toHaveLength(1);
});

test.concurrent(
  'data that fails its schema is accepted but never sent, until the schema is corrected',
  async () => {
    const api = admin.newTenant();
    const { type, typePath } = await register({ schema: ORDER });
    const { receiver, path } = await api.endpoint(200, {
      policy: { ...ONE_TRY, schedule: [0, 0.1], pause_threshold: 1 },
    });
    const event = await api.publish({ type, data: { total: 1.5, note: 'x' } });
    expect(event.warnings).toEqual([
      'data must NOT have additional properties (note)',
      'data/total must be integer',
    ]);

    const refused = { status_code: null, error: { code: 'schema_invalid' } };
    expect(await api.delivery(event.deliveryId, 'dead_letter')).toMatchObject({
      dead_letter_reason: 'exhausted',
      attempts: [refused, refused],
    });
    expect(receiver.requests).toEqual([]);
    expect(await api.get(path)).toMatchObject({ status: 'active', consecutive_failures: 0 });

    await admin.ok('PUT', typePath, { schema: { required: ['total'] } });
    expect((await api.post(`/webhook-deliveries/${event.deliveryId}/replay`)).succeeded).toBe(true);
    expect(receiver.requests[0].json.data).toEqual({ total: 1.5, note: 'x' });
  },
);

test.concurrent('a schema ignores the replay_of that a replay adds', async () => {
  const api = admin.newTenant();
  const { type } = await register({ schema: ORDER, replay_as: 'new_event' });
  await api.endpoint();
  const { id } = await publishUntil(api, 'succeeded', { type, data: { total: 1 } });
  expect((await api.post(`/webhook-deliveries/${id}/replay`)).succeeded).toBe(true);
});

test.concurrent('a stored schema that cannot be applied fails closed', async () => {
  const api = admin.newTenant();
  const { type } = await register({ schema: {} });
  await mongodb()
    .collection('eventTypes')
    .updateOne({ name: type }, { $set: { schema: '{"type":"thing"}' } });
  const { receiver } = await api.endpoint(200, { policy: ONE_TRY });
  const { attempts } = await publishUntil(api, 'dead_letter', { type });
  expect(attempts[0].error).toEqual({
    code: 'schema_invalid',
    message: expect.stringContaining('could not be applied'),
  });
  expect(receiver.requests).toEqual([]);
});
