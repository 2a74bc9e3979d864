import { z } from 'zod';
import { latencyPercentile } from '../../domain/latency.ts';
import { HOUR } from '../../domain/time.ts';
import { countParameter } from '../fields.ts';
import { findEndpoint } from '../lookups.ts';
import { route } from '../route.ts';

export const getEndpointHealth = route({
  method: 'GET',
  path: '/webhooks/:id/health',
  summary: "An endpoint's success rate and latency, without replays and tests",
  access: 'tenant',
  query: { hours: countParameter.max(90 * 24).default(24) },
  reply: z.object({
    attempts: z.int(),
    succeeded: z.int(),
    failed: z.int(),
    success_rate: z.number().nullable(),
    latency_ms: z.object({ p50: z.number().nullable(), p95: z.number().nullable() }),
  }),
  async handle(call) {
    const { _id } = await findEndpoint(call);
    const hours = await call.services.store.rollups.since(_id, Date.now() - call.query.hours * HOUR);
    let [succeeded, failed] = [0, 0];
    const latency = new Map<number, number>();
    for (const hour of hours) {
      succeeded += hour.succeeded ?? 0;
      failed += hour.failed ?? 0;
      for (const [bucket, count] of Object.entries(hour.latency))
        latency.set(+bucket, (latency.get(+bucket) ?? 0) + count);
    }
    const attempts = succeeded + failed;
    return {
      attempts,
      succeeded,
      failed,
      success_rate: attempts > 0 ? succeeded / attempts : null,
      latency_ms: { p50: latencyPercentile(latency, 0.5), p95: latencyPercentile(latency, 0.95) },
    };
  },
});
