import type { AnyBulkWriteOperation, Db } from 'mongodb';
import type { AttemptRecord } from '../domain/attempt-record.ts';
import type { Attempt, Delivery } from '../domain/delivery.ts';
import { LIMITS } from '../domain/limits.ts';
import { failureSummary } from '../domain/schedule.ts';
import { deliveryWorkflowId } from '../domain/workflow-ids.ts';
import type { Collections } from './collections.ts';
import { transact } from './connection.ts';
import { leaseFrom, superseding, toSettled, toWaiting, type DeliveryUpdate } from './delivery-updates.ts';
import { ERASED_MESSAGE } from './erasure.ts';
import { createLoader } from './queries.ts';

const PROGRESS = {
  owner: 1,
  workflowId: 1,
  status: 1,
  step: 1,
  dueAt: 1,
  expiresAt: 1,
  line: 1,
  attemptCount: 1,
  replayedAt: 1,
  test: 1,
  tenant: 1,
  eventType: 1,
  lastFailure: 1,
  deadLetterReason: 1,
} as const;

/** As much of a delivery as an attempt needs. */
export type Progress = Pick<Delivery, '_id' | keyof typeof PROGRESS>;

export interface AttemptStore {
  progress(deliveryId: string): Promise<Progress | undefined>;
  /** Safe to repeat. An attempt whose owner was superseded is still recorded, and its success wins. */
  record(records: AttemptRecord[]): Promise<void>;
}

function logged(attempt: Attempt): DeliveryUpdate {
  return {
    $push: { attempts: { $each: [attempt], $slice: -LIMITS.attemptsKept } },
    $inc: { attemptCount: 1 },
  };
}

function moved({ deliveryId, endpointId, step, attempt, outcome }: AttemptRecord): DeliveryUpdate {
  if (outcome.kind === 'succeeded') return toSettled('succeeded');
  const failed = { status: 'retrying', lastFailure: failureSummary(attempt) } as const;
  if (outcome.kind === 'wait') {
    const waiting = toWaiting(endpointId);
    return { ...waiting, $set: { ...waiting.$set, ...failed } };
  }
  // The owner stays: it passes to the delivery's own workflow, which also reports a dead letter.
  const handedOn = { ...failed, step: step + 1, workflowId: deliveryWorkflowId(deliveryId) };
  if (outcome.kind === 'retry') {
    const $set = {
      ...handedOn,
      dueAt: new Date(outcome.dueAt),
      leaseUntil: leaseFrom(outcome.dueAt),
    };
    return { $set, $unset: { queuedAt: 1 } };
  }
  return {
    $set: { ...handedOn, ...toSettled('dead_letter', outcome.reason).$set },
    $unset: { leaseUntil: 1, queuedAt: 1, line: 1 },
  };
}

/** For an attempt whose owner was superseded, or whose write is being repeated. */
function loggedLate(record: AttemptRecord, erased: boolean): AnyBulkWriteOperation<Delivery> {
  const { at, number, error } = record.attempt;
  const filter = { _id: record.deliveryId, attempts: { $not: { $elemMatch: { at, number } } } };
  // A reply that comes in after its event was erased must not be stored.
  const blank = { responseBody: null, error: error && { ...error, message: ERASED_MESSAGE } };
  const update = logged({ ...record.attempt, ...(erased && blank) });
  if (error) return { updateOne: { filter, update } };
  const won = superseding(toSettled('succeeded'));
  return {
    updateOne: { filter, update: { ...update, ...won, $unset: { ...won.$unset, deadLetterReason: 1 } } },
  };
}

export function createAttemptStore(db: Db, { deliveries }: Collections): AttemptStore {
  return {
    progress: createLoader(deliveries, { projection: PROGRESS }),
    // The fence is read in a transaction and not put in each filter: MongoDB then updates by id alone
    // and commits once, which takes less than half the CPU.
    record: (records) =>
      transact(db, async (session) => {
        const ids = records.map(({ deliveryId }) => deliveryId);
        const options = { projection: { owner: 1, step: 1, erased: 1 }, batchSize: ids.length + 1, session };
        const rows = new Map(
          (await deliveries.find({ _id: { $in: ids } }, options).toArray()).map((row) => [row._id, row]),
        );
        const owned: AnyBulkWriteOperation<Delivery>[] = [];
        const late: AnyBulkWriteOperation<Delivery>[] = [];
        for (const record of records) {
          const row = rows.get(record.deliveryId);
          if (row?.owner === record.owner && row.step === record.step) {
            owned.push({
              updateOne: {
                filter: { _id: row._id },
                update: Object.assign(logged(record.attempt), moved(record)),
              },
            });
          } else late.push(loggedLate(record, row?.erased ?? false));
        }
        // Late ones go last, so that a late success also wins over a failure in the same batch.
        await deliveries.bulkWrite([...owned, ...late], { session });
      }),
  };
}
