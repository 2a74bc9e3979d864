import type { z } from 'zod';
import type { routes } from '../routes/index.ts';

type Routes = typeof routes;
export type RouteName = keyof Routes;

/** What the reference says of a route that its schemas cannot. */
export interface Note<Body = unknown> {
  example?: Body;
  /** Its handler reads the Idempotency-Key header. */
  idempotent?: true;
  /** A second status that its handler may give the same reply. */
  also?: { status: number; when: string };
}

const order = { type: 'order.created', tenant: 'acme', data: { order_id: 'ord_1042', total: 4999 } };
const replay: Note<never> = { also: { status: 202, when: 'Queued, and not attempted yet' } };

export const NOTES: { [Name in RouteName]?: Note<z.input<Routes[Name]['bodySchema']>> } = {
  publishEvent: { example: order, idempotent: true },
  publishBatch: { example: { events: [{ ...order, idempotency_key: 'ord_1042-created' }] } },
  putEventType: {
    example: { description: 'An order was placed', schema: { required: ['order_id'] }, example: order.data },
  },
  createEndpoint: {
    example: { url: 'https://example.com/webhooks', tenant: 'acme', subscribed_events: ['order.*'] },
    idempotent: true,
  },
  updateEndpoint: { example: { description: 'Billing', policy: { schedule: [0, 60, 3600] } } },
  sendSandboxEvent: { example: { endpoint_id: 'whk_…', type: order.type, data: order.data } },
  replayDelivery: replay,
  replayDeliveryAlias: replay,
  createRecovery: {
    example: { since: '2027-01-01T00:00:00Z', include_missed: true, rate_limit: 50 },
    also: { status: 200, when: 'A dry run, which only counts' },
  },
  createApiKey: { example: { tenant: 'acme', name: "Acme's backend" } },
  createPortalLink: { example: { tenant: 'acme', expires_in_seconds: 3600 } },
};
