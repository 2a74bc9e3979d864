import type { Filter } from 'mongodb';
import { LEASE_MS, UNFINISHED_STATUSES, type Delivery } from '../domain/delivery.ts';
import { createBatcher } from '../support/batcher.ts';
import type { Collections } from './collections.ts';
import { UNJOURNALED } from './connection.ts';
import type { Waiting } from './delivery-queue.ts';
import { leaseFrom, superseding, toSettled, toWaiting } from './delivery-updates.ts';
import { BY_ID } from './queries.ts';

export type Claimed = Pick<Delivery, '_id' | 'endpointId' | 'owner' | 'workflowId'>;

/** What can happen to a claimed delivery short of an attempt. */
export interface ClaimStore {
  /** Moves deliveries to another workflow under the same owner. */
  reassign(ids: string[], owner: string, workflowId: string, dueAt: number): Promise<void>;
  /** Its workflow found that it may not go now. */
  giveBack(claimed: Claimed): Promise<void>;
  /** Its workflow never started, so that workflow's id is still free for the next try. */
  undo(rows: Waiting[], owner: string): Promise<void>;
  cancelOwned(deliveryId: string, owner: string): Promise<void>;
  /** Cancels an unfinished delivery over the head of whatever owns it. */
  cancel(deliveryId: string): Promise<void>;

  overdue(limit: number): Promise<Claimed[]>;
  extendLease(claimed: Claimed): Promise<void>;
  /** Its workflow is gone or stuck. */
  takeBack(claimed: Claimed): Promise<void>;
  /** Deliveries that were taken from their workflows, and the mark's removal once those are closed. */
  superseded(limit: number): Promise<Claimed[]>;
  clearSuperseded(deliveries: Claimed[]): Promise<void>;
}

const CLAIMED = { endpointId: 1, owner: 1, workflowId: 1 };
const UNFINISHED = { status: { $in: UNFINISHED_STATUSES } };

function stillClaimed({ _id, owner }: Pick<Claimed, '_id' | 'owner'>): Filter<Delivery> {
  return { _id, owner, ...UNFINISHED };
}

export function createClaimStore({ deliveries }: Collections): ClaimStore {
  return {
    async reassign(ids, owner, workflowId, dueAt) {
      await deliveries.updateMany(
        { _id: { $in: ids }, owner },
        { $set: { workflowId, leaseUntil: leaseFrom(dueAt) } },
      );
    },
    giveBack: createBatcher(async (rows: Claimed[]) => {
      const updates = rows.map((row) => ({
        updateOne: { filter: stillClaimed(row), update: toWaiting(row.endpointId), ...BY_ID },
      }));
      await deliveries.bulkWrite(updates, { ordered: false });
    }),
    async undo(rows, owner) {
      const updates = rows.map(({ _id, endpointId, workflowId }) => {
        const update = toWaiting(endpointId);
        if (!workflowId) update.$unset = { ...update.$unset, workflowId: 1 };
        return { updateOne: { filter: stillClaimed({ _id, owner }), update, ...BY_ID } };
      });
      await deliveries.bulkWrite(updates, { ordered: false, ...UNJOURNALED });
    },
    async cancelOwned(_id, owner) {
      await deliveries.updateOne(stillClaimed({ _id, owner }), toSettled('cancelled'), BY_ID);
    },
    async cancel(_id) {
      await deliveries.updateOne({ _id, ...UNFINISHED }, superseding(toSettled('cancelled')), BY_ID);
    },

    overdue: (limit) =>
      deliveries
        .find<Claimed>(
          { leaseUntil: { $lt: new Date() } },
          { projection: CLAIMED, sort: { leaseUntil: 1 }, limit },
        )
        .toArray(),
    async extendLease(claimed) {
      // Half a lease, so that a workflow lost just after it was seen alive is still found within a minute.
      const update = { $max: { leaseUntil: leaseFrom(Date.now() - LEASE_MS / 2) } };
      await deliveries.updateOne(stillClaimed(claimed), update, { ...BY_ID, ...UNJOURNALED });
    },
    async takeBack(claimed) {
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
