import type { Filter } from 'mongodb';
import { UNFINISHED_STATUSES, type Delivery } from '../domain/delivery.ts';
import { createBatcher } from '../support/batcher.ts';
import type { Collections } from './collections.ts';
import { toSettled } from './delivery-updates.ts';
import { BY_ID } from './delivery-queue.ts';

/** The ways to become an `expired` dead letter. Each call does one batch and returns whether it found any. */
export interface ExpiryStore {
  held(endpointId: string, queuedBefore: Date): Promise<boolean>;
  /** Waiting deliveries that are past their event's `expires_at`. */
  stale(): Promise<boolean>;
  /** One that a workflow found to be past it. */
  claimed(deliveryId: string): Promise<void>;
}

const BATCH = 1000;

export function createExpiryStore({ deliveries, endpoints }: Collections): ExpiryStore {
  async function expire(filter: Filter<Delivery>): Promise<boolean> {
    const rows = await deliveries
      .find(filter, { projection: { endpointId: 1 }, limit: BATCH, batchSize: BATCH + 1 })
      .toArray();
    if (rows.length === 0) return false;
    await deliveries.updateMany(
      { ...filter, _id: { $in: rows.map(({ _id }) => _id) } },
      toSettled('dead_letter', 'expired'),
      BY_ID,
    );
    const now = new Date();
    await endpoints.updateMany(
      { _id: { $in: [...new Set(rows.map(({ endpointId }) => endpointId))] } },
      { $set: { lastDeadLetterAt: now.getTime(), nudgeAt: now }, $inc: { revision: 1 } },
    );
    return true;
  }

  return {
    held: (queue, queuedBefore) => expire({ queue, queuedAt: { $lte: queuedBefore } }),
    stale: () => expire({ expiresAt: { $lte: new Date() }, queue: { $exists: true } }),
    claimed: createBatcher(
      async (ids: string[]) => {
        await expire({
          _id: { $in: ids },
          status: { $in: UNFINISHED_STATUSES },
          expiresAt: { $lte: new Date() },
        });
      },
      { max: BATCH },
    ),
  };
}
