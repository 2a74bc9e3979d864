import type { Db } from 'mongodb';
import type { Delivery } from '../domain/delivery.ts';
import type { EndpointOutline } from '../domain/endpoint.ts';
import { BLOCKED } from '../domain/line.ts';
import { createBatcher } from '../support/batcher.ts';
import { groupBy } from '../support/group-by.ts';
import type { Collections } from './collections.ts';
import type { Transaction } from './connection.ts';
import { updateInBulk } from './queries.ts';

export interface LineStore {
  /** Unblocks the first of each line, and returns whether any was blocked. Safe at any time, from any process. */
  advance(lines: string[]): Promise<boolean>;
  /** Call first in a long transaction that adds to an endpoint's lines, or every publish meanwhile aborts it. */
  lock(endpoint: EndpointOutline, session: Transaction): Promise<void>;
  /** The same for a batch of all the lines after `afterLine`. `lastLine` is null at the end. */
  advanceAfter(afterLine: string): Promise<{ unblocked: boolean; lastLine: string | null }>;
}

interface First {
  /** The line. */
  _id: string;
  deliveryId: string;
  rank: string;
}

const SWEEP_BATCH = 2000;

/**
 * Numbers the deliveries that are joining lines. Transactions that share a counter commit one after the
 * other, so places follow the order of acceptance across all API processes, whatever their clocks say.
 */
export async function assignPlaces(
  { lineCounters }: Collections,
  rows: Pick<Delivery, 'endpointId' | 'line' | 'place'>[],
  session: Transaction,
): Promise<void> {
  const joining = groupBy(
    rows.filter(({ line }) => line !== undefined),
    ({ endpointId }) => endpointId,
  );
  if (joining.size === 0) return;
  const updates = [...joining].map(([_id, { length }]) => ({
    updateOne: { filter: { _id }, update: { $inc: { places: length } }, upsert: true },
  }));
  await lineCounters.bulkWrite(updates, { session });
  for await (const { _id, places } of lineCounters.find({ _id: { $in: [...joining.keys()] } }, { session })) {
    joining.get(_id)?.forEach((row, index, { length }) => (row.place = places - length + index));
  }
}

/** MongoDB skips from line to line in the index, so a line's length costs nothing. */
export function firstInLines(
  { deliveries }: Collections,
  line: { $in: string[] } | { $gt: string },
  limit: number,
): Promise<First[]> {
  const first = { _id: '$line', deliveryId: { $first: '$_id' }, rank: { $first: '$rank' } };
  const pipeline = [
    { $match: { line } },
    { $sort: { line: 1, place: 1 } },
    { $group: first },
    { $limit: limit },
  ];
  return deliveries.aggregate<First>(pipeline, { batchSize: limit + 1 }).toArray();
}

export function createLineStore(db: Db, collections: Collections): LineStore {
  async function unblock(firsts: First[]): Promise<boolean> {
    const blocked = firsts.filter(({ rank }) => rank.startsWith(BLOCKED));
    if (blocked.length === 0) return false;
    // The rank must still match: a replay may have sent the delivery to the back meanwhile.
    const ids = blocked.map(({ deliveryId }) => deliveryId);
    const filter = { rank: { $in: blocked.map(({ rank }) => rank) } };
    const update = [{ $set: { rank: { $substrBytes: ['$rank', BLOCKED.length, -1] } } }];
    await updateInBulk(db, collections.deliveries, [{ ids, filter, update }]);
    return true;
  }

  return {
    advance: createBatcher(
      async (calls: string[][]) => {
        const lines = [...new Set(calls.flat())];
        const unblocked = await unblock(await firstInLines(collections, { $in: lines }, lines.length));
        return calls.map(() => unblocked);
      },
      { max: 10_000, weigh: (lines) => lines.length },
    ),
    async lock({ _id, ordered }, session) {
      if (ordered)
        await collections.lineCounters.updateOne({ _id }, { $inc: { places: 1 } }, { upsert: true, session });
    },
    async advanceAfter(afterLine) {
      const firsts = await firstInLines(collections, { $gt: afterLine }, SWEEP_BATCH);
      return { unblocked: await unblock(firsts), lastLine: firsts[SWEEP_BATCH - 1]?._id ?? null };
    },
  };
}
