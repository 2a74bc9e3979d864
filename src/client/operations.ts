import type { routes } from '../api/routes/index.ts';

export interface Operation {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  /** Making the call twice does what making it once does, so it may be retried. */
  repeatable?: true;
  /** What needs an idempotency key to be repeatable: the call, or each event in it. */
  keyed?: 'call' | 'events';
  /** The fields of a call with a body that go in the query string instead. */
  query?: readonly string[];
  paged?: true;
  /** The server waits for a receiver, or counts a long history, before it answers. */
  slow?: true;
  file?: 'upload' | 'download';
}

const repeatable = true;

/**
 * How each route is reached. The server's own table cannot be imported without the server, so this
 * repeats its methods and paths, and a test holds the two together.
 */
export const OPERATIONS = {
  publishEvent: { method: 'POST', path: '/events', repeatable, keyed: 'call' },
  publishBatch: { method: 'POST', path: '/events/batch', repeatable, keyed: 'events' },
  listEvents: { method: 'GET', path: '/events', paged: true },
  getEvent: { method: 'GET', path: '/events/:id' },
  eraseEvent: { method: 'DELETE', path: '/events/:id', repeatable },

  putEventType: { method: 'PUT', path: '/event-types/:name', repeatable },
  listEventTypes: { method: 'GET', path: '/event-types', paged: true },
  getEventType: { method: 'GET', path: '/event-types/:name' },
  deleteEventType: { method: 'DELETE', path: '/event-types/:name', repeatable },

  uploadAttachment: { method: 'POST', path: '/attachments', query: ['filename'], file: 'upload' },
  downloadAttachment: { method: 'GET', path: '/attachments/:id/download', file: 'download' },

  createEndpoint: { method: 'POST', path: '/webhooks', repeatable, keyed: 'call' },
  listEndpoints: { method: 'GET', path: '/webhooks', paged: true },
  getEndpoint: { method: 'GET', path: '/webhooks/:id' },
  updateEndpoint: { method: 'PATCH', path: '/webhooks/:id', repeatable },
  deleteEndpoint: { method: 'DELETE', path: '/webhooks/:id', repeatable },
  getSecret: { method: 'GET', path: '/webhooks/:id/secret' },
  rotateSecret: { method: 'POST', path: '/webhooks/:id/rotate-secret' },
  pauseEndpoint: { method: 'POST', path: '/webhooks/:id/pause', repeatable },
  resumeEndpoint: { method: 'POST', path: '/webhooks/:id/resume', repeatable },
  disableEndpoint: { method: 'POST', path: '/webhooks/:id/disable', repeatable },
  getEndpointHealth: { method: 'GET', path: '/webhooks/:id/health' },
  getEndpointWorkflow: { method: 'GET', path: '/webhooks/:id/workflow' },

  pingEndpoint: { method: 'POST', path: '/webhooks/:id/ping', query: ['check_signature'], slow: true },
  testEndpoint: { method: 'POST', path: '/webhooks/:id/test' },
  sendSandboxEvent: { method: 'POST', path: '/webhooks/sandbox/events' },

  listDeliveries: { method: 'GET', path: '/webhook-deliveries', paged: true },
  listEndpointDeliveries: { method: 'GET', path: '/webhooks/:id/deliveries', paged: true },
  getDelivery: { method: 'GET', path: '/webhook-deliveries/:id' },
  getDeliveryWorkflow: { method: 'GET', path: '/webhook-deliveries/:id/workflow' },
  cancelDelivery: { method: 'POST', path: '/webhook-deliveries/:id/cancel', repeatable },
  replayDelivery: { method: 'POST', path: '/webhook-deliveries/:id/replay', query: ['wait'], slow: true },
  retryDelivery: { method: 'POST', path: '/webhooks/:id/deliveries/:delivery_id/retry' },
  replayDeadLetters: { method: 'POST', path: '/webhooks/:id/replay-dead-letter', query: ['since', 'limit'] },

  createRecovery: { method: 'POST', path: '/webhooks/:id/recoveries', query: ['dry_run'], slow: true },
  listRecoveries: { method: 'GET', path: '/webhooks/:id/recoveries', paged: true },
  getRecovery: { method: 'GET', path: '/recoveries/:id' },
  cancelRecovery: { method: 'POST', path: '/recoveries/:id/cancel', repeatable },

  listNotifications: { method: 'GET', path: '/notifications', paged: true },
  readNotification: { method: 'POST', path: '/notifications/:id/read', repeatable },

  getStats: { method: 'GET', path: '/stats' },
  listTenants: { method: 'GET', path: '/tenants', paged: true },
  getMe: { method: 'GET', path: '/me' },
  createPortalLink: { method: 'POST', path: '/portal-links', repeatable },

  createApiKey: { method: 'POST', path: '/api-keys' },
  listApiKeys: { method: 'GET', path: '/api-keys', paged: true },
  deleteApiKey: { method: 'DELETE', path: '/api-keys/:id', repeatable },
  getDeliverySwitch: { method: 'GET', path: '/system/delivery' },
  setDeliverySwitch: { method: 'PUT', path: '/system/delivery', repeatable },
} as const satisfies Partial<Record<keyof typeof routes, Operation>>;
