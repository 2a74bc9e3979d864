import { UNFINISHED_STATUSES } from '../domain/delivery.ts';
import { deliveryIdsOf } from '../domain/event.ts';
import type { Scope } from '../domain/tenant.ts';
import type { Collections } from './collections.ts';
import type { Transaction } from './connection.ts';
import { superseding, toSettled } from './delivery-updates.ts';
import { BY_ID, within } from './queries.ts';

/** Returns the ids of the event's attachments, or null if there is no such event. */
export type EraseEvent = (scope: Scope, id: string, session: Transaction) => Promise<string[] | null>;

export const ERASED_MESSAGE = 'Erased with its event.';

/**
 * Erases an event with every `new_event` copy of its payload. An empty row stays, so that its deliveries
 * can still be found and a late repeat of the publish does not bring it back.
 */
export function createEraser({ events, deliveries, attachments }: Collections): EraseEvent {
  return async (scope, _id, session) => {
    const named = await events.findOne(
      { _id, ...within(scope), erasedAt: { $exists: false } },
      { projection: { replayOf: 1 }, session },
    );
    if (!named) return null;
    const firstId = named.replayOf ?? _id;
    const copies = await events
      .find({ $or: [{ _id: firstId }, { replayOf: firstId }] }, { projection: { data: 0 }, session })
      .toArray();
    await events.updateMany(
      { _id: { $in: copies.map((event) => event._id) } },
      { $set: { data: '{}', erasedAt: new Date() }, $unset: { attachments: 1, warnings: 1 } },
      { session },
    );

    const theirs = { _id: { $in: copies.flatMap(deliveryIdsOf) } };
    const unfinished = { ...theirs, status: { $in: UNFINISHED_STATUSES } };
    await deliveries.updateMany(unfinished, superseding(toSettled('cancelled')), { ...BY_ID, session });
    // `replaced` keeps them out of every list and job of what still needs sending.
    const $set = {
      erased: true,
      replaced: true,
      'attempts.$[].responseBody': null,
      'attempts.$[failed].error.message': ERASED_MESSAGE,
    } as const;
    await deliveries.updateMany(
      theirs,
      { $set },
      { ...BY_ID, arrayFilters: [{ 'failed.error': { $ne: null } }], session },
    );

    const files = [...new Set(copies.flatMap((event) => event.attachments ?? []).map(({ id }) => id))];
    await attachments.updateMany({ _id: { $in: files } }, { $set: { checkAt: new Date() } }, { session });
    return files;
  };
}
