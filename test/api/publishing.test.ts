import { expect, test } from '@jest/globals';
import { idsOf, invalid, pagesOf, refusal } from '../support/answers.ts';
import { admin, unique } from '../support/steadyhook.ts';

const event = (fields = {}) => ({ type: 'order.created', data: { n: 1 }, ...fields });

test('an event is stored with a delivery for each subscriber, and can be read back', async () => {
  const api = admin.newTenant();
  const [first, second] = [await api.endpoint(), await api.endpoint()];
  const timestamp = '2026-03-01T10:00:00.123456+02:00';
  const { status, json } = await api.call('POST', '/events', event({ timestamp, reference: 'order-7' }));
  expect(status).toBe(202);
  expect(json).toEqual({
    id: expect.stringMatching(/^evt_/),
    deliveries: expect.arrayContaining(
      [first, second].map(({ endpoint }) => ({
        id: expect.stringMatching(/^dlv_/),
        endpoint_id: endpoint.id,
      })),
    ),
  });
  expect(await api.get(`/events/${json.id}`)).toMatchObject({
    ...json,
    ...event({ timestamp, reference: 'order-7', tenant: api.tenant, livemode: true }),
  });
  for (const { receiver } of [first, second])
    expect((await receiver.received(1))[0].json).toMatchObject({ event_id: json.id, timestamp });
});

test('an event that names no tenant or time gets "default" and the time it was accepted', async () => {
  const { id } = await admin.publish({ type: unique('type'), livemode: false, timestamp: null });
  const stored = await admin.get(`/events/${id}`);
  expect(stored).toMatchObject({ tenant: 'default', timestamp: stored.created_at });
});

test('data arrives, and reads back, byte for byte', async () => {
  const api = admin.newTenant();
  const { receiver } = await api.endpoint();
  const samples = [
    '{"b":9007199254740993,"2":1.10,"1":1e400,"z":-0}',
    String.raw`{"$set":{"a.b":1},"\u0000":"\ud83d","e":"🎉é\u00e9","s":"\/\"}\\"}`,
    '{\r\n\t"data" : { "data": [ ] } ,"a":1,"a":2,"line":"\u2028"\n}',
    '{"__proto__":{"x":1},"constructor":{"prototype":1},"toString":null,"then":1}',
    '{ }',
  ];
  const events = samples.map((data) => `{"data": ${data} ,"type":"data"}`);
  const accepted = (await api.post('/events/batch', `{"events":[${events.join(',')}]}`)).data;
  for (const body of events) accepted.push(await api.post('/events', body));

  const requests = await receiver.received(accepted.length);
  const list = await api.call('GET', '/events');
  for (const [index, { id }] of accepted.entries()) {
    const expected = `"data":${samples[index % samples.length]}}`;
    const { body, headers } = requests.find(({ json }) => json.event_id === id);
    expect(body.slice(-expected.length)).toBe(expected);
    expect(Number(headers['content-length'])).toBe(Buffer.byteLength(body));
    expect((await api.call('GET', `/events/${id}`)).text).toContain(expected);
    expect(list.text).toContain(expected);
  }
});

test('a batch is answered in its own order, and may span tenants', async () => {
  const tenants = [unique('tenant'), unique('tenant')];
  const events = [0, 1, 2, 3].map((n) => event({ data: { n }, tenant: tenants[n % 2] }));
  const { status, json } = await admin.call('POST', '/events/batch', { events });
  expect(status).toBe(202);
  expect(await Promise.all(idsOf(json).map((id) => admin.get(`/events/${id}`)))).toMatchObject(events);
  expect(await admin.post('/events/batch', { events: [] })).toEqual({ data: [] });
});

test.each([
  [event({ data: [] }), 'events[1].data'],
  [event({ typo: 1 }), 'events[1].typo'],
  [event({ tenant: 'another' }), 'events[1].tenant'],
  [7, 'events[1]'],
])('a batch holding %j is refused whole, by index', async (bad, field) => {
  const api = admin.newTenant();
  const { json } = await api.call('POST', '/events/batch', { events: [event(), bad, event()] });
  expect(json).toMatchObject({ status: 422, field, index: 1 });
  expect((await api.get('/events')).data).toEqual([]);
});

test.each([
  [{ type: undefined }, 'type'],
  [{ type: '' }, 'type'],
  [{ type: 'order.*' }, 'type'],
  [{ type: { $gt: '' } }, 'type'],
  [{ data: undefined }, 'data'],
  [{ data: null }, 'data'],
  [{ data: '{"n":1}' }, 'data'],
  [{ livemode: 'false' }, 'livemode'],
  [{ timestamp: 1_800_000_000 }, 'timestamp'],
  [{ timestamp: '2027-01-31T09:00:00' }, 'timestamp'],
  [{ timestamp: '2027-01-31T09:00Z' }, 'timestamp'],
  [{ timestamp: '2027-02-30T09:00:00Z' }, 'timestamp'],
  [{ idempotency_key: '' }, 'idempotency_key'],
  [{ reference: '\ud83d' }, 'reference'],
  [{ tenant: '_system' }, 'tenant'],
  [{ payload: {} }, 'payload'],
])('an event with %j is refused', async (fields, field) => {
  expect(await refusal(admin.call('POST', '/events', event(fields)))).toBe(invalid(field));
});

test.each([
  ['2027-01-31t09:00:00z', '2027-01-31T09:00:00Z'],
  ['2027-01-31 09:00:00.5+01:00', '2027-01-31T09:00:00.5+01:00'],
])('the RFC 3339 spelling %s is accepted', async (timestamp, stored) => {
  const api = admin.newTenant();
  expect((await api.get(`/events/${(await api.publish({ timestamp })).id}`)).timestamp).toBe(stored);
});

test('a repeated idempotency key gets the first answer, whatever endpoints came since', async () => {
  const api = admin.newTenant();
  await api.endpoint();
  const first = await api.post('/events', event({ idempotency_key: 'k' }));
  await api.endpoint();
  expect(await api.call('POST', '/events', event(), { 'idempotency-key': 'k' })).toMatchObject({
    status: 202,
    json: first,
  });
  expect((await api.post('/events/batch', { events: [event({ idempotency_key: 'k' })] })).data).toEqual([
    first,
  ]);
  expect(idsOf(await api.get('/webhook-deliveries'))).toEqual([first.deliveries[0].id]);
});

test('an idempotency key holds within one tenant and mode, for one type and data', async () => {
  const api = admin.newTenant();
  const keyed = (fields?) => event({ idempotency_key: 'k', ...fields });
  const accepted = [
    await api.post('/events', keyed()),
    await api.post('/events', keyed({ livemode: false })),
    await admin.newTenant().post('/events', keyed()),
  ];
  expect(new Set(accepted.map(({ id }) => id)).size).toBe(3);
  for (const other of [{ type: 'order.paid' }, { data: { n: 2 } }]) {
    const { json } = await api.call('POST', '/events', keyed(other));
    expect(json).toMatchObject({ status: 409, code: 'IDEMPOTENCY_CONFLICT' });
  }
});

test('a key means the same in the header as in the body, and the two must agree', async () => {
  const api = admin.newTenant();
  const body = event({ idempotency_key: 'k' });
  const { id } = await api.post('/events', body);
  const header = { 'idempotency-key': 'k' };
  expect((await api.ok('POST', '/events', event(), header)).id).toBe(id);
  expect((await api.ok('POST', '/events', body, header)).id).toBe(id);
  expect(await refusal(api.call('POST', '/events', body, { 'idempotency-key': 'other' }))).toBe(
    invalid('idempotency_key'),
  );
  expect(await refusal(api.call('POST', '/events/batch', { events: [event()] }, header))).toBe(
    invalid('Idempotency-Key'),
  );
});

test('within a batch a repeat is one event, and a conflict refuses all and spends no key', async () => {
  const api = admin.newTenant();
  const [a, b] = [event({ idempotency_key: 'a' }), event({ idempotency_key: 'b' })];
  const { data } = await api.post('/events/batch', { events: [a, a] });
  expect(data[1]).toEqual(data[0]);
  for (const clash of [a, b]) {
    const { json } = await api.call('POST', '/events/batch', { events: [b, { ...clash, data: {} }] });
    expect(json).toMatchObject({ status: 409, code: 'IDEMPOTENCY_CONFLICT', index: 1 });
  }
  expect(idsOf(await api.get('/events'))).toEqual([data[0].id]);
  expect((await api.call('POST', '/events', { ...b, type: 'order.paid' })).status).toBe(202);
});

test('a refused publish does not take down those committed with it', async () => {
  const api = admin.newTenant();
  await api.publish({ idempotency_key: 'taken', data: {} });
  const bodies = Array.from({ length: 20 }, (_, n) => event({ idempotency_key: n % 2 ? 'taken' : `k${n}` }));
  const answers = await Promise.all(bodies.map((body) => api.call('POST', '/events', body)));
  expect(answers.map(({ status }) => status)).toEqual(bodies.map((_, n) => (n % 2 ? 409 : 202)));
});

test('events made in one millisecond page newest first, each once, while more arrive', async () => {
  const api = admin.newTenant();
  const ids = idsOf({ data: await api.publishMany(60) }).toReversed();
  expect(await api.get('/events')).toMatchObject({ data: { length: 50 }, has_more: true });
  const pages = await pagesOf(api, '/events?limit=6', () => api.publish());
  expect(pages.flatMap(idsOf)).toEqual(ids);
  expect(pages.map(({ has_more }) => has_more)).toEqual([...Array(9).fill(true), false]);
});

test('events are filtered by type, reference and time of acceptance', async () => {
  const api = admin.newTenant();
  const published = [];
  for (const fields of [{ type: 'a' }, { type: '$b', reference: '$ne' }, { type: 'a', reference: 'r' }])
    published.push(await api.get(`/events/${(await api.publish(fields)).id}`));
  const [a, b, c] = published.map(({ id }) => id);
  const middle = published[1].created_at;
  const found = async (query) => idsOf(await api.get(`/events?${query}`));
  expect(await found('type=a')).toEqual([c, a]);
  expect(await found('type=a&reference=r')).toEqual([c]);
  expect(await found('type=$b&reference=$ne')).toEqual([b]);
  expect(await found(`since=${middle}`)).toEqual([c, b]);
  expect(await found(`until=${middle.replace('Z', '+00:00')}`)).toEqual([b, a]);
  expect(await found('since=0001-01-01T00:00:00Z&until=9999-12-31T23:59:59Z')).toEqual([c, b, a]);
});
