import { MINUTE } from '../domain/time.ts';
import type { Collections } from './collections.ts';
import { UNJOURNALED } from './connection.ts';

export interface QuotaStore {
  /** Counts a call, across all API processes, in a minute that starts with the tenant's first call. */
  count(tenant: string): Promise<{ calls: number; expiresAt: Date }>;
}

export function createQuotaStore({ quotas }: Collections): QuotaStore {
  return {
    async count(tenant) {
      const running = { $gt: ['$expiresAt', '$$NOW'] };
      const calls = { $cond: [running, { $add: ['$calls', 1] }, 1] };
      const expiresAt = { $cond: [running, '$expiresAt', { $add: ['$$NOW', MINUTE] }] };
      const quota = await quotas.findOneAndUpdate({ _id: tenant }, [{ $set: { calls, expiresAt } }], {
        upsert: true,
        returnDocument: 'after',
        ...UNJOURNALED,
      });
      return quota as NonNullable<typeof quota>;
    },
  };
}
