import type { Filter } from 'mongodb';
import { UNFINISHED_STATUSES, type Delivery, type StoredStatus } from '../domain/delivery.ts';
import type { EndpointOutline } from '../domain/endpoint.ts';
import { createdAt, idBoundary } from '../domain/ids.ts';
import type { Collections } from './collections.ts';
import { BY_ID } from './delivery-queue.ts';
import { superseding, toSettled, type DeliveryUpdate } from './delivery-updates.ts';
import { OUTLINE } from './endpoints.ts';
import { findIds } from './queries.ts';

/** Changes to many deliveries. Each call does one bounded batch and returns whether it found any work. */
export interface CleanupStore {
  requested(): Promise<EndpointOutline[]>;
  /** For deliveries that slipped in while their endpoint was being disabled or deleted. */
  request(endpoint: EndpointOutline): Promise<void>;
  finish(endpoint: EndpointOutline): Promise<void>;
  cancel(endpointId: string, startedBefore: Date): Promise<boolean>;
  /** Removes an endpoint's deliveries, apart from those whose workflows are still to be closed. */
  purge(endpointId: string): Promise<boolean>;
  /** Removes a deleted endpoint, once it has no deliveries and its entity has been told. */
  removeEndpoint(endpointId: string): Promise<void>;
  oldestDeliveryAt(): Promise<number>;
  removeSettled(endpointId: string, status: StoredStatus, settledBefore: number): Promise<boolean>;
  removeNotifications(before: number): Promise<boolean>;
}

const BATCH = 1000;

export function createCleanupStore({
  deliveries,
  endpoints,
  notifications,
  rollups,
  recoveries,
  lineCounters,
}: Collections): CleanupStore {
  /** The filter is applied again in the write, since a row may have moved on after it was found. */
  async function inBatch(filter: Filter<Delivery>, update: DeliveryUpdate | 'remove'): Promise<boolean> {
    const ids = await findIds(deliveries, filter, BATCH);
    if (ids.length === 0) return false;
    const batch = { ...filter, _id: { $in: ids } };
    await (update === 'remove'
      ? deliveries.deleteMany(batch, BY_ID)
      : deliveries.updateMany(batch, update, BY_ID));
    return true;
  }

  return {
    requested: () => endpoints.find({ 'cleanup.requestedAt': { $exists: true } }, OUTLINE).toArray(),
    async request({ _id, statusVersion }) {
      const now = new Date();
      await endpoints.updateOne(
        { _id, statusVersion },
        { $set: { 'cleanup.requestedAt': now, 'cleanup.cancelBefore': now } },
      );
    },
    async finish({ _id, cleanup }) {
      await endpoints.updateOne(
        { _id, 'cleanup.requestedAt': cleanup?.requestedAt },
        { $unset: { cleanup: 1 } },
      );
    },

    async cancel(endpointId, startedBefore) {
      const unfinished = {
        endpointId,
        status: { $in: UNFINISHED_STATUSES },
        startedAt: { $lte: startedBefore },
      };
      const cancelled = toSettled('cancelled');
      cancelled.$set = { ...cancelled.$set, cancelledWithQueue: true };
      const waiting = await inBatch({ queue: endpointId, startedAt: unfinished.startedAt }, cancelled);
      return waiting || inBatch(unfinished, superseding(cancelled));
    },

    async purge(endpointId) {
      const claimed = { endpointId, status: { $in: UNFINISHED_STATUSES }, leaseUntil: { $exists: true } };
      return (
        (await inBatch(
          { endpointId, leaseUntil: { $exists: false }, superseded: { $exists: false } },
          'remove',
        )) || inBatch(claimed, superseding(toSettled('cancelled')))
      );
    },
    async removeEndpoint(endpointId) {
      if (await deliveries.findOne({ endpointId }, { projection: { _id: 1 } })) return;
      await Promise.all([
        notifications.deleteMany({ endpointId }),
        rollups.deleteMany({ endpointId }),
        recoveries.deleteMany({ endpointId }),
        lineCounters.deleteOne({ _id: endpointId }),
      ]);
      await endpoints.deleteOne({ _id: endpointId, status: 'deleted', nudgeAt: { $exists: false } });
    },

    async oldestDeliveryAt() {
      const oldest = await deliveries.findOne({}, { projection: { _id: 1 }, sort: { _id: 1 } });
      return oldest ? createdAt(oldest._id).getTime() : Infinity;
    },
    removeSettled: (endpointId, status, before) =>
      inBatch(
        // A delivery settles after it is made, so the id bounds the scan without an index on the time.
        {
          endpointId,
          status,
          _id: { $lt: idBoundary('dlv', before) },
          settledAt: { $lt: new Date(before) },
          superseded: { $exists: false },
        },
        'remove',
      ),
    async removeNotifications(before) {
      const ids = await findIds(notifications, { _id: { $lt: idBoundary('ntf', before) } }, BATCH);
      if (ids.length > 0) await notifications.deleteMany({ _id: { $in: ids } });
      return ids.length > 0;
    },
  };
}
