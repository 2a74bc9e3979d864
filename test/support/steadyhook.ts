import { randomUUID } from 'node:crypto';
import { Client, Connection } from '@temporalio/client';
import { MongoClient } from 'mongodb';
import { afterFile } from './cleanup.ts';
import { ADMIN_KEY, CLI, freePort, onSharedEngines, run, until } from './process.js';
import { startReceiver } from './receiver.ts';

export const unique = (prefix) => `${prefix}-${randomUUID().slice(0, 8)}`;

/** Calls the API. A string or Buffer body is sent as it is. `ok` insists on a 2xx and returns the JSON. */
export function apiAt(url, key = ADMIN_KEY, tenant?) {
  async function call(method, path, body?, headers = {}) {
    const target = new URL(`${url}/api/v1${path}`);
    if (tenant) target.searchParams.set('tenant', tenant);
    const response = await fetch(target, {
      method,
      headers: { ...(key && { authorization: `Bearer ${key}` }), ...headers },
      body:
        body === undefined || typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body),
    });
    const text = await response.text();
    const json = response.headers.get('content-type')?.includes('json') ? JSON.parse(text) : undefined;
    return { status: response.status, headers: response.headers, text, json };
  }

  async function ok(method, path, body?, headers?) {
    const { status, text, json } = await call(method, path, body, headers);
    if (status >= 300) throw new Error(`${method} ${path} answered ${status}: ${text}`);
    return json;
  }

  const api = {
    url,
    key,
    tenant,
    call,
    ok,
    get: (path) => ok('GET', path),
    post: (path, body?) => ok('POST', path, body),
    /** The same key, confined to a tenant that no other test uses. */
    newTenant: () => apiAt(url, key, unique('tenant')),
    withKey: (otherKey) => apiAt(url, otherKey),

    /** A receiver and an endpoint that points at it. */
    async endpoint(answer = 200, settings = {}) {
      const receiver = await startReceiver(answer);
      const endpoint = await api.post('/webhooks', { url: receiver.url, ...settings });
      receiver.secret = endpoint.secret;
      // So that its retries do not load the engines for the rest of the suite.
      afterFile(() => call('DELETE', `/webhooks/${endpoint.id}`).catch(() => {}));
      return { receiver, endpoint, path: `/webhooks/${endpoint.id}` };
    },

    /** Publishes one event; `deliveryId` is its first delivery. */
    async publish(fields = {}) {
      const event = await api.post('/events', { type: 'order.created', data: { n: 1 }, ...fields });
      return { ...event, deliveryId: event.deliveries[0]?.id };
    },
    async publishMany(count, fields = {}) {
      const events = Array.from({ length: count }, (_, n) => ({
        type: 'order.created',
        data: { n },
        ...fields,
      }));
      return (await api.post('/events/batch', { events })).data;
    },

    /** Waits until what is at `path` has the given status, or passes the given test. */
    reaches: (path, wanted, timeoutMs?) =>
      until(async () => {
        const found = await api.get(path);
        return (typeof wanted === 'string' ? found.status === wanted : wanted(found)) && found;
      }, timeoutMs),
    delivery: (id, wanted, timeoutMs?) => api.reaches(`/webhook-deliveries/${id}`, wanted, timeoutMs),
  };
  return api;
}

/** The suite's own Steadyhook, with the admin key. */
export const admin = apiAt(process.env.TEST_STEADYHOOK_URL);

/** Another Steadyhook on the suite's engines, for tests that need their own flags, restarts or global state. */
export async function startSteadyhook({ flags = [], env = {}, database = unique('db'), port = 0 } = {}) {
  port ||= await freePort();
  const server = run(process.execPath, [CLI, 'start', '--port', port, ...flags], {
    env: { ...onSharedEngines(database), ...env },
  });
  afterFile(() => server.kill('SIGKILL'));
  await server.printed('is ready');
  return { server, database, port, api: apiAt(`http://127.0.0.1:${port}`) };
}

/** Direct access, to look behind the API or to move a stored time into the past. */
export function mongodb(database = 'shared') {
  const client = new MongoClient(process.env.TEST_MONGODB_URL);
  afterFile(() => client.close());
  return client.db(database);
}

export function temporal() {
  const connection = Connection.lazy({ address: process.env.TEST_TEMPORAL_ADDRESS });
  afterFile(() => connection.close());
  return new Client({ connection });
}
