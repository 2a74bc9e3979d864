import type { AnyBulkWriteOperation, Filter } from 'mongodb';
import { isUnfinished, LEASE_MS, newRun, UNFINISHED_STATUSES, type Delivery } from '../domain/delivery.ts';
import type { EndpointOutline } from '../domain/endpoint.ts';
import { MINUTE } from '../domain/time.ts';
import { deliveryWorkflowId } from '../domain/workflow-ids.ts';
import type { Collections } from './collections.ts';
import type { Transaction } from './connection.ts';
import { superseding, toSettled, UNCLAIM, UNSETTLE, type DeliveryUpdate } from './delivery-updates.ts';

export type Replayable = Omit<Delivery, 'attempts'>;

/** A dead letter rests for a while after a replay of its own. */
type Readiness = 'ready' | 'resting';

export interface ReplayStore {
  get(id: string, session: Transaction): Promise<Replayable | null>;
  /** The oldest dead letters that a bulk replay should take. */
  deadLetters(endpointId: string, since: Date, limit: number, session: Transaction): Promise<Replayable[]>;
  countDeadLetters(endpointId: string, since: Date, which: Readiness): Promise<number>;
  /** Sends deliveries back to the first step of the schedule. */
  restart(
    deliveries: { delivery: Replayable; rank: string }[],
    endpoint: EndpointOutline,
    session: Transaction,
  ): Promise<void>;
  markReplaced(pairs: { original: Replayable; replacement: Delivery }[], session: Transaction): Promise<void>;
  /** Restarts a delivery for a workflow run that a Temporal reset made, once for each run. */
  adoptReset(id: string, runId: string, endpoint: EndpointOutline): Promise<void>;
}

/** A dead letter replayed this recently is left alone, so that a replay loop ends even if all fail at once. */
const REPLAY_REST_MS = 10 * MINUTE;
const NO_ATTEMPTS = { projection: { attempts: 0 } } as const;
const BY_SETTLING = { hint: 'dead_letters' } as const;

/** A dead letter's workflow ends by itself; only an unfinished delivery can have one that needs closing. */
function over(delivery: Replayable, update: DeliveryUpdate): AnyBulkWriteOperation<Delivery> {
  const owned = delivery.owner !== undefined && isUnfinished(delivery);
  return { updateOne: { filter: { _id: delivery._id }, update: owned ? superseding(update) : update } };
}

export function createReplayStore({ deliveries }: Collections): ReplayStore {
  const deadLettered = (endpointId: string, since: Date, which: Readiness): Filter<Delivery> => ({
    endpointId,
    status: 'dead_letter',
    replaced: false,
    settledAt: { $gte: since },
    replayedAt: { [which === 'ready' ? '$lte' : '$gt']: Date.now() - REPLAY_REST_MS },
  });

  return {
    get: (_id, session) => deliveries.findOne({ _id }, { ...NO_ATTEMPTS, session }),
    deadLetters: (endpointId, since, limit, session) =>
      deliveries
        .find(deadLettered(endpointId, since, 'ready'), {
          ...NO_ATTEMPTS,
          ...BY_SETTLING,
          sort: { settledAt: 1 },
          limit,
          batchSize: limit + 1,
          session,
        })
        .toArray(),
    countDeadLetters: (endpointId, since, which) =>
      deliveries.countDocuments(deadLettered(endpointId, since, which), BY_SETTLING),

    async restart(rows, endpoint, session) {
      const now = new Date();
      const updates = rows.map(({ delivery, rank }) => {
        const status = delivery.lastFailure && delivery.status !== 'succeeded' ? 'retrying' : 'pending';
        const $set = {
          ...newRun(endpoint, now, true),
          status,
          queue: endpoint._id,
          queuedAt: now,
          rank,
        } as const;
        return over(delivery, { $set, $unset: { ...UNCLAIM, ...UNSETTLE } });
      });
      if (updates.length > 0) await deliveries.bulkWrite(updates, { session });
    },

    async markReplaced(pairs, session) {
      const updates = pairs.map(({ original, replacement }) => {
        const ended = isUnfinished(original) ? toSettled('cancelled') : {};
        return over(original, {
          ...ended,
          $set: { ...ended.$set, replaced: true, replacedById: replacement._id },
        });
      });
      if (updates.length > 0) await deliveries.bulkWrite(updates, { session });
    },

    async adoptReset(_id, runId, endpoint) {
      const run = newRun(endpoint, new Date(), true);
      const claim = {
        owner: runId,
        workflowId: deliveryWorkflowId(_id),
        leaseUntil: new Date(run.dueAt.getTime() + LEASE_MS),
      };
      await deliveries.updateOne(
        {
          _id,
          status: { $in: [...UNFINISHED_STATUSES, 'dead_letter'] },
          replaced: false,
          resetRunId: { $ne: runId },
        },
        {
          $set: { ...run, ...claim, status: 'retrying', resetRunId: runId },
          $unset: { ...UNSETTLE, queue: 1, queuedAt: 1 },
        },
      );
    },
  };
}
