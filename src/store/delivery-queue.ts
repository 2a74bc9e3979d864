import type { Db } from 'mongodb';
import { FIRST_PUBLISHED_RANK, LEASE_MS, UNFINISHED_STATUSES, type Delivery } from '../domain/delivery.ts';
import { BLOCKED } from '../domain/line.ts';
import { createBatcher } from '../support/batcher.ts';
import type { Collections } from './collections.ts';
import { UNJOURNALED, type Transaction } from './connection.ts';
import { superseding, toWaiting } from './delivery-updates.ts';
import { assignPlaces } from './lines.ts';
import { findIds, updateInBulk } from './queries.ts';

export type Waiting = Pick<
  Delivery,
  '_id' | 'eventId' | 'eventType' | 'endpointId' | 'rank' | 'queuedAt' | 'workflowId'
>;
export type Claimed = Pick<Delivery, '_id' | 'endpointId' | 'owner' | 'workflowId'>;

/** The outbox: deliveries moving between waiting and being claimed by a workflow. */
export interface DeliveryQueue {
  insert(deliveries: Delivery[], session: Transaction): Promise<void>;
  endpointsWithWaiting(): Promise<string[]>;
  head(endpointId: string, fromRank: string, limit: number): Promise<Waiting[]>;
  /** How many replays wait for an endpoint, up to `most`. */
  countReplays(endpointId: string, most: number): Promise<number>;
  /** Returns the ids that it won; another worker may have been first. */
  claim(ids: string[], owner: string, workflowId: string): Promise<string[]>;
  /** Undoes a claim whose workflow did not start, so that its id is still free for the next try. */
  unclaim(rows: Waiting[], owner: string): Promise<void>;
  /** Claims the first due delivery after `afterRank`, for a probe. */
  claimNext(
    endpointId: string,
    afterRank: string,
    owner: string,
    workflowId: string,
    leaseUntil: Date,
  ): Promise<Waiting | null>;
  /** Moves claimed deliveries to another workflow under the same owner. */
  reassign(ids: string[], owner: string, workflowId: string, dueAt: number): Promise<void>;
  giveBack(claimed: Omit<Claimed, 'workflowId'>): Promise<void>;
  overdue(limit: number): Promise<Claimed[]>;
  extendLease(claimed: Claimed): Promise<void>;
  /** Takes a delivery back from a workflow that is gone or stuck. */
  reclaim(claimed: Claimed): Promise<void>;
  /** Deliveries that were taken from their workflows, and the mark's removal once those are closed. */
  superseded(limit: number): Promise<Claimed[]>;
  clearSuperseded(deliveries: Claimed[]): Promise<void>;
}

const WAITING = { eventId: 1, eventType: 1, endpointId: 1, rank: 1, queuedAt: 1, workflowId: 1 };
const CLAIMED = { endpointId: 1, owner: 1, workflowId: 1 };
const BY_QUEUE = { queue: 1, rank: 1 } as const;
export const BY_ID = { hint: '_id_' } as const;

export function createDeliveryQueue(db: Db, collections: Collections): DeliveryQueue {
  const { deliveries } = collections;
  const lease = (from: number): Date => new Date(from + LEASE_MS);
  const stillClaimed = ({ _id, owner }: Omit<Claimed, 'workflowId'>): object => ({
    _id,
    owner,
    status: { $in: UNFINISHED_STATUSES },
  });

  return {
    async insert(rows, session) {
      await assignPlaces(collections, rows, session);
      if (rows.length > 0) await deliveries.insertMany(rows, { session });
    },
    endpointsWithWaiting: () => deliveries.distinct('queue', { queue: { $gt: '' } }) as Promise<string[]>,
    head: (queue, fromRank, limit) =>
      deliveries
        .find<Waiting>(
          { queue, rank: { $gte: fromRank, $lt: BLOCKED } },
          { projection: WAITING, sort: { rank: 1 }, hint: BY_QUEUE, limit, batchSize: limit + 1 },
        )
        .toArray(),

    async countReplays(queue, limit) {
      const counts = ['', BLOCKED].map((mark) =>
        deliveries.countDocuments(
          { queue, rank: { $gte: mark, $lt: mark + FIRST_PUBLISHED_RANK } },
          { hint: BY_QUEUE, limit },
        ),
      );
      return (await Promise.all(counts)).reduce((sum, count) => sum + count);
    },

    async claim(ids, owner, workflowId) {
      const { modifiedCount } = await updateInBulk(
        db,
        deliveries,
        ids,
        { queue: { $exists: true }, rank: { $lt: BLOCKED } },
        { $set: { owner, workflowId, leaseUntil: lease(Date.now()) }, $unset: { queue: 1 } },
      );
      if (modifiedCount === ids.length) return ids;
      return modifiedCount === 0 ? [] : findIds(deliveries, { _id: { $in: ids }, owner }, ids.length);
    },
    async unclaim(rows, owner) {
      const updates = rows.map(({ _id, endpointId, workflowId }) => {
        const update = toWaiting(endpointId);
        if (!workflowId) update.$unset = { ...update.$unset, workflowId: 1 };
        return { updateOne: { filter: stillClaimed({ _id, endpointId, owner }), update, ...BY_ID } };
      });
      await deliveries.bulkWrite(updates, { ordered: false, ...UNJOURNALED });
    },
    claimNext: (queue, afterRank, owner, workflowId, leaseUntil) =>
      deliveries.findOneAndUpdate(
        { queue, rank: { $gt: afterRank, $lt: BLOCKED }, dueAt: { $lte: new Date() } },
        { $set: { owner, workflowId, leaseUntil }, $unset: { queue: 1 } },
        { projection: WAITING, sort: { rank: 1 }, hint: BY_QUEUE },
      ),
    async reassign(ids, owner, workflowId, dueAt) {
      await deliveries.updateMany(
        { _id: { $in: ids }, owner },
        { $set: { workflowId, leaseUntil: lease(dueAt) } },
      );
    },

    giveBack: createBatcher(async (rows: Omit<Claimed, 'workflowId'>[]) => {
      const updates = rows.map((row) => ({
        updateOne: { filter: stillClaimed(row), update: toWaiting(row.endpointId), ...BY_ID },
      }));
      await deliveries.bulkWrite(updates, { ordered: false });
    }),

    overdue: (limit) =>
      deliveries
        .find<Claimed>(
          { leaseUntil: { $lt: new Date() } },
          { projection: CLAIMED, sort: { leaseUntil: 1 }, limit },
        )
        .toArray(),
    async extendLease(claimed) {
      // Half a lease, so that a workflow lost just after it was seen alive is still found within a minute.
      await deliveries.updateOne(
        stillClaimed(claimed),
        { $max: { leaseUntil: lease(Date.now() - LEASE_MS / 2) } },
        UNJOURNALED,
      );
    },
    async reclaim(claimed) {
      const filter = { ...stillClaimed(claimed), leaseUntil: { $lt: new Date() } };
      await deliveries.updateOne(filter, superseding(toWaiting(claimed.endpointId)), {
        ...BY_ID,
        ...UNJOURNALED,
      });
    },

    superseded: (limit) =>
      deliveries.find<Claimed>({ superseded: true }, { projection: CLAIMED, limit }).toArray(),
    async clearSuperseded(rows) {
      const updates = rows.map(({ _id, owner }) => ({
        updateOne: {
          filter: { _id, owner: owner ?? { $exists: false } },
          update: { $unset: { superseded: 1 as const } },
        },
      }));
      if (updates.length > 0) await deliveries.bulkWrite(updates, { ordered: false, ...UNJOURNALED });
    },
  };
}
