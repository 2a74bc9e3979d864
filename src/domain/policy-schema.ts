import { z } from 'zod';
import { LIMITS } from './limits.ts';
import { PRESET_NAMES, REPLAY_IDENTITIES } from './policy.ts';

const THIRTY_DAYS = 30 * 86_400;

const preset = z.enum(PRESET_NAMES);

const fields = {
  schedule: z.array(z.number().min(0).max(THIRTY_DAYS)).min(1).max(LIMITS.scheduleSteps),
  jitter: z.number().min(0).max(1),
  timeout_seconds: z.number().positive().max(60),
  retry_on: z.enum(['any_failure', 'transient']),
  max_redirects: z.int().min(0).max(3),
  pause_threshold: z.int().min(0),
  pause_after_seconds: z.number().min(0).max(THIRTY_DAYS),
  pause_on_410: z.boolean(),
  auto_resume: z.boolean(),
  replay_as: z.enum(REPLAY_IDENTITIES),
  envelope_id: z.enum(['event', 'delivery']),
  body: z.enum(['envelope', 'data']),
  retention_days: z.number().positive().max(36_500).nullable(),
  header_prefix: z.string().regex(/^[A-Za-z][\w-]{0,63}$/, 'use letters, digits and dashes, as in "x-acme-"'),
};

type Removable = { [K in keyof typeof fields]: z.ZodOptional<z.ZodNullable<(typeof fields)[K]>> };
const removable = Object.fromEntries(
  Object.entries(fields).map(([name, schema]) => [name, schema.nullish()]),
) as Removable;

export const resolvedPolicySchema = z.object({ preset, ...fields });

export const policyChangeSchema = z.union(
  [preset, z.strictObject({ preset: preset.optional(), ...removable })],
  {
    error: `expected a preset (${PRESET_NAMES.join(', ')}) or an object with a preset and overrides`,
  },
);
