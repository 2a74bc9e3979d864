import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import readRawBody from 'raw-body';
import { Webhook } from 'standardwebhooks';
import { LIMITS } from '../domain/limits.ts';
import { localUrl } from '../support/address.ts';

export interface Received {
  at: Date;
  path: string;
  headers: Record<string, string>;
  body: string;
  /** The delivery's id and attempt number, from the headers, whatever their prefix. */
  deliveryId: string | undefined;
  attempt: number | undefined;
  /** Null when the receiver has no secret to check with. */
  verified: boolean | null;
  /** Why the signature was refused. */
  refusal?: string;
  /** What the receiver answered. */
  status: number;
}

/** These can be changed on a running receiver. */
export interface Behaviour {
  /** The endpoint's secret. A request that fails to verify is answered 401. */
  secret?: string;
  /** The status for the other requests: 200 unless given. Set 503, say, to play an outage. */
  answer: number | ((request: Omit<Received, 'status'>) => number);
}

export interface ReceiverOptions extends Partial<Behaviour> {
  host?: string;
  /** A free one unless given. */
  port?: number;
  onRequest?: (request: Received) => void;
}

export interface LocalReceiver extends Behaviour {
  url: string;
  close(): Promise<void>;
}

/** Room for the largest event, its envelope and its attachments' links. */
const BODY_BYTES = 2 * LIMITS.eventBytes;

function inspect(request: IncomingMessage, body: Buffer, secret?: string): Omit<Received, 'status'> {
  const headers = request.headers as Record<string, string>;
  // A policy can rename the headers, and the library knows only the standard names.
  const prefix = Object.keys(headers)
    .find((name) => name.endsWith('event-id') && `${name.slice(0, -8)}signature` in headers)
    ?.slice(0, -8);
  const header = (name: string): string | undefined => headers[`${prefix ?? 'webhook-'}${name}`];
  const seen = {
    at: new Date(),
    path: request.url ?? '/',
    headers,
    body: body.toString(),
    deliveryId: header('id'),
    attempt: Number(header('attempt')) || undefined,
  };
  if (secret === undefined) return { ...seen, verified: null };
  try {
    const signed = ['id', 'timestamp', 'signature'].map((name) => [`webhook-${name}`, header(name) ?? '']);
    new Webhook(secret).verify(body, Object.fromEntries(signed) as typeof headers, { jsonParse: false });
    return { ...seen, verified: true };
  } catch (error) {
    return { ...seen, verified: false, refusal: (error as Error).message };
  }
}

/** A receiver for trying Steadyhook out. It checks signatures with the stock library, as a customer would. */
export async function startLocalReceiver(options: ReceiverOptions = {}): Promise<LocalReceiver> {
  const { host = '127.0.0.1', port = 0, secret, answer = 200, onRequest } = options;

  async function handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const body = await readRawBody(request, { limit: BODY_BYTES }).catch(() => undefined);
    if (!body) return void response.writeHead(413, { Connection: 'close' }).end();
    const seen = inspect(request, body, receiver.secret);
    const { answer: wanted } = receiver;
    const status = seen.verified === false ? 401 : typeof wanted === 'number' ? wanted : wanted(seen);
    onRequest?.({ ...seen, status });
    response.writeHead(status, { 'Content-Type': 'text/plain' });
    response.end(seen.refusal ?? (status < 300 ? 'ok' : 'This receiver was told to fail.'));
  }

  const server = createServer((request, response) => void handle(request, response));
  await once(server.listen(port, host), 'listening');
  const receiver: LocalReceiver = {
    url: `${localUrl({ host, port: (server.address() as AddressInfo).port })}/`,
    secret,
    answer,
    async close() {
      if (!server.listening) return;
      const closed = once(server.close(), 'close');
      server.closeAllConnections();
      await closed;
    },
  };
  return receiver;
}
