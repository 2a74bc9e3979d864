import { z } from 'zod';
import { countParameter } from './fields.ts';

export const hoursParameter = countParameter.max(90 * 24).default(24);

export const healthSchema = z.object({
  attempts: z.int(),
  succeeded: z.int(),
  failed: z.int(),
  success_rate: z.number().nullable(),
  latency_ms: z.object({ p50: z.number().nullable(), p95: z.number().nullable() }),
});
