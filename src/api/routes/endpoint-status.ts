import { z } from 'zod';
import { NO_STREAK, pauseReason } from '../../domain/streak.ts';
import { assertActive } from '../../domain/endpoint.ts';
import { afterStatusChange } from '../endpoint-changes.ts';
import { endpointSchema, showEndpoint, type ShownEndpoint } from '../endpoint-view.ts';
import { findEndpoint } from '../lookups.ts';
import { route, type Call } from '../route.ts';

async function showChanged(call: Call): Promise<ShownEndpoint> {
  await afterStatusChange(call.services, call.param('id'));
  return showEndpoint(await findEndpoint(call));
}

export const pauseEndpoint = route({
  method: 'POST',
  path: '/webhooks/:id/pause',
  summary: 'Pause an endpoint and hold its deliveries',
  access: 'tenant',
  reply: endpointSchema,
  async handle(call) {
    const endpoint = await findEndpoint(call);
    if (endpoint.status !== 'paused') assertActive(endpoint);
    await call.services.store.endpointStatus.pause(endpoint._id, 'manual', pauseReason('manual', NO_STREAK));
    return showChanged(call);
  },
});

export const resumeEndpoint = route({
  method: 'POST',
  path: '/webhooks/:id/resume',
  summary: 'Resume an endpoint, and send or dead-letter what it held',
  access: 'tenant',
  body: { held: z.enum(['send', 'dead_letter']).default('send') },
  reply: endpointSchema,
  async handle(call) {
    const { _id } = await findEndpoint(call);
    await call.services.store.endpointStatus.resume(_id, call.body.held);
    return showChanged(call);
  },
});

export const disableEndpoint = route({
  method: 'POST',
  path: '/webhooks/:id/disable',
  summary: 'Disable an endpoint and cancel its unfinished deliveries',
  access: 'tenant',
  reply: endpointSchema,
  async handle(call) {
    const { _id } = await findEndpoint(call);
    await call.services.store.endpointStatus.disable(_id, ['active', 'paused']);
    return showChanged(call);
  },
});
