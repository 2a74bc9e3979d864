import { createHmac } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { Webhook } from 'standardwebhooks';
import type { Installation } from './installation.ts';
import type { Accepted, Arrival } from './ledger.ts';
import { randomFor } from './random.ts';

export const TIMEOUT_SECONDS = 10;
export const REFUSAL = 500;
export const LARGE_AMOUNT = 70;

const SECRET = `whsec_${Buffer.from('a secret for the chaos run').toString('base64')}`;
const LEGACY = {
  header: 'x-old-signature',
  secret: 'old',
  algorithm: 'sha256',
  encoding: 'hex',
  signed: 'body',
};

export type Role = 'healthy' | 'slow' | 'legacy' | 'flaky' | 'ordered' | 'meddled' | 'doomed';

interface Behaviour {
  type: string;
  schedule: number[];
  /** The share of requests that its receiver refuses. */
  refuses: number;
  slowestMs: number;
  settings?: object;
}

/**
 * A receiver that never refuses gets one step and is paused by one failure, so any fault of Steadyhook's
 * that is charged to it shows.
 */
export const ENDPOINTS: Record<Role, Behaviour> = {
  healthy: { type: 'order', schedule: [0], refuses: 0, slowestMs: 0 },
  slow: { type: 'order', schedule: [0], refuses: 0, slowestMs: 1500 },
  legacy: {
    type: 'order',
    schedule: [0],
    refuses: 0,
    slowestMs: 0,
    settings: { filter: { amount: { $gte: LARGE_AMOUNT } }, legacy_signature: LEGACY },
  },
  flaky: { type: 'invoice', schedule: [0, 0.5, 2], refuses: 0.35, slowestMs: 400 },
  ordered: {
    type: 'account',
    schedule: [0, 0.2, 0.2],
    refuses: 0.12,
    slowestMs: 40,
    settings: { ordered: true },
  },
  /** The operator pauses, disables, replays and recovers this one. */
  meddled: { type: 'invoice', schedule: [0, 0.3], refuses: 0.35, slowestMs: 400 },
  /** The operator makes and deletes these. */
  doomed: { type: 'invoice', schedule: [0, 1, 600], refuses: 0.3, slowestMs: 400 },
};

export interface Receivers {
  /** Registers an endpoint and returns its id. */
  register(role: Role): Promise<string>;
  /** From now on no request is refused. */
  mend(): void;
}

function verifies(body: string, headers: Record<string, string>): boolean {
  try {
    new Webhook(SECRET).verify(body, headers);
    return true;
  } catch {
    return false;
  }
}

export async function startReceivers({ name, ledger, call }: Installation, seed: number): Promise<Receivers> {
  let mended = false;

  async function receive(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const body = await text(request).catch(() => null);
    if (body === null) return;
    const role = request.url!.slice(1) as Role;
    const headers = request.headers as Record<string, string>;
    const json = JSON.parse(body) as Partial<Accepted['data'] & Pick<Accepted, 'data'>>;
    // An event with no number is one that the ledger will not know.
    const n = (role === 'legacy' ? json.n : json.data?.n) ?? -1;
    const attempt = Number(headers['webhook-attempt']);
    const random = randomFor(seed, name, role, n, attempt);
    const legacyDigest = createHmac(LEGACY.algorithm, LEGACY.secret).update(body).digest('hex');
    const arrival: Arrival = {
      at: Date.now(),
      role,
      webhookId: headers['webhook-id']!,
      attempt,
      n,
      intact: verifies(body, headers) && (role !== 'legacy' || headers[LEGACY.header] === legacyDigest),
      status: !mended && random.chance(ENDPOINTS[role].refuses) ? REFUSAL : 200,
      cutOff: false,
    };
    ledger.arrivals.push(arrival);
    await sleep(random.between(0, ENDPOINTS[role].slowestMs));
    arrival.cutOff = response.destroyed;
    response.writeHead(arrival.status).end();
  }

  const server = createServer((request, response) => void receive(request, response));
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    mend: () => void (mended = true),
    async register(role) {
      const { type, schedule, refuses, settings } = ENDPOINTS[role];
      const { status, body } = await call<{ id: string }>('POST', '/webhooks', {
        url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/${role}`,
        description: role,
        secret: SECRET,
        subscribed_events: [type],
        policy: {
          preset: 'quick',
          schedule,
          timeout_seconds: TIMEOUT_SECONDS,
          pause_threshold: refuses === 0 ? 1 : 1_000_000,
          body: role === 'legacy' ? 'data' : undefined,
        },
        ...settings,
      });
      if (status !== 201) throw new Error(`The ${role} endpoint was refused: ${JSON.stringify(body)}`);
      ledger.roles.set(body.id, role);
      return body.id;
    },
  };
}
