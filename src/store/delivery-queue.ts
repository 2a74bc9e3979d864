import type { Db } from 'mongodb';
import { SCHEDULED_MARK, type Delivery } from '../domain/delivery.ts';
import { BLOCKED } from '../domain/line.ts';

import type { Collections } from './collections.ts';
import { type Transaction } from './connection.ts';
import { leaseFrom } from './delivery-updates.ts';
import { assignPlaces } from './lines.ts';
import { findIds, updateInBulk } from './queries.ts';

export type Waiting = Pick<Delivery, '_id' | 'eventId' | 'endpointId' | 'rank' | 'queuedAt' | 'workflowId'>;

/** Deliveries on their way from the queue to one event workflow. */
export interface Release {
  owner: string;
  workflowId: string;
  rows: Waiting[];
}

/** The outbox: waiting deliveries, and their claiming by workflows. */
export interface DeliveryQueue {
  insert(deliveries: Delivery[], session: Transaction): Promise<void>;
  endpointsWithWaiting(): Promise<string[]>;
  head(endpointId: string, fromRank: string, limit: number): Promise<Waiting[]>;
  /** How many replays wait for an endpoint, up to `most`. */
  countReplays(endpointId: string, most: number): Promise<number>;
  /** Returns the ids that it won; another worker may have been first. */
  claim(releases: Release[]): Promise<Set<string>>;
  /** Claims the first due delivery after `afterRank`, for a probe. */
  claimNext(
    endpointId: string,
    afterRank: string,
    owner: string,
    workflowId: string,
    leaseUntil: Date,
  ): Promise<Waiting | null>;
}

const WAITING = { eventId: 1, endpointId: 1, rank: 1, queuedAt: 1, workflowId: 1 };
const BY_QUEUE = { queue: 1, rank: 1 } as const;

export function createDeliveryQueue(db: Db, collections: Collections): DeliveryQueue {
  const { deliveries } = collections;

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
          { queue, rank: { $gte: mark, $lt: mark + SCHEDULED_MARK } },
          { hint: BY_QUEUE, limit },
        ),
      );
      return (await Promise.all(counts)).reduce((sum, count) => sum + count);
    },

    async claim(releases) {
      const updates = releases.map(({ rows, owner, workflowId }) => ({
        ids: rows.map(({ _id }) => _id),
        filter: { queue: { $exists: true }, rank: { $lt: BLOCKED } },
        update: {
          $set: { owner, workflowId, leaseUntil: leaseFrom(Date.now()) },
          $unset: { queue: 1 as const },
        },
      }));
      const ids = updates.flatMap((update) => update.ids);
      if ((await updateInBulk(db, deliveries, updates)) === ids.length) return new Set(ids);
      const ours = { _id: { $in: ids }, owner: { $in: releases.map(({ owner }) => owner) } };
      return new Set(await findIds(deliveries, ours, ids.length));
    },
    claimNext: (queue, afterRank, owner, workflowId, leaseUntil) =>
      deliveries.findOneAndUpdate(
        { queue, rank: { $gt: afterRank, $lt: BLOCKED }, dueAt: { $lte: new Date() } },
        { $set: { owner, workflowId, leaseUntil }, $unset: { queue: 1 } },
        { projection: WAITING, sort: { rank: 1 }, hint: BY_QUEUE },
      ),
  };
}
