import type { Filter, UpdateFilter } from 'mongodb';
import type { EndpointOutline } from '../domain/endpoint.ts';
import { NO_STREAK, type PauseCause } from '../domain/streak.ts';
import type { Collections, EndpointRow } from './collections.ts';
import type { Transaction } from './connection.ts';

/** Makes a change conditional on what the entity workflow saw when it decided. */
export interface Decision {
  statusVersion: number;
  /** The streak that it saw. If a success has ended that streak, a pause is out of date. */
  streakFirstAt?: number;
  session: Transaction;
}

/** Status changes write only the endpoint, so they take no longer with a million deliveries. */
export interface EndpointStatusStore {
  pause(id: string, cause: PauseCause, reason: string, decision?: Decision): Promise<boolean>;
  resume(id: string, held: 'send' | 'dead_letter', decision?: Decision): Promise<boolean>;
  disable(id: string, from: EndpointOutline['status'][]): Promise<boolean>;
  markDeleted(id: string): Promise<boolean>;
  /** Marks the dead letters up to `lastDeadLetterAt` as told of. False if that was already done. */
  markDeadLetterNotice(
    id: string,
    previousNoticeAt: number | undefined,
    session: Transaction,
  ): Promise<boolean>;
}

export function createEndpointStatusStore({ endpoints }: Collections): EndpointStatusStore {
  async function change(
    filter: Filter<EndpointRow>,
    update: UpdateFilter<EndpointRow>,
    decision?: Decision,
  ): Promise<boolean> {
    const { matchedCount } = await endpoints.updateOne(
      { ...filter, statusVersion: decision?.statusVersion, 'streak.firstAt': decision?.streakFirstAt },
      { ...update, $set: { ...update.$set, nudgeAt: new Date() }, $inc: { statusVersion: 1, revision: 1 } },
      { session: decision?.session },
    );
    return matchedCount > 0;
  }

  return {
    pause(_id, cause, reason, decision) {
      // Pausing by hand an endpoint that its streak paused stops the probes; the hold keeps its age.
      const streakPaused = { _id, status: 'paused', 'pause.cause': 'streak' } as const;
      return change(
        { _id, status: 'active' },
        { $set: { status: 'paused', pause: { at: new Date(), cause, reason } } },
        decision,
      ).then(
        async (paused) =>
          paused || (cause === 'manual' && change(streakPaused, { $set: { 'pause.cause': cause } })),
      );
    },

    async resume(_id, held, decision) {
      const now = new Date();
      const cleared = {
        $set: { status: 'active', pause: null, streak: NO_STREAK },
        $unset: { gone: 1, backoffUntil: 1 },
      } as const;
      const dropHeld = held === 'dead_letter' && { 'cleanup.requestedAt': now, 'cleanup.expireBefore': now };
      const released = { ...cleared, $set: { ...cleared.$set, resumedAt: now, ...dropHeld } };
      // Only a paused endpoint holds anything; an active one's backlog must not be dead-lettered.
      if (await change({ _id, status: 'paused' }, released, decision)) return true;
      return !decision && change({ _id, status: { $in: ['active', 'disabled'] } }, cleared);
    },

    disable(_id, from) {
      const now = new Date();
      const $set = {
        status: 'disabled',
        pause: null,
        'cleanup.requestedAt': now,
        'cleanup.cancelBefore': now,
      } as const;
      return change({ _id, status: { $in: from } }, { $set });
    },

    markDeleted: (_id) =>
      change(
        { _id },
        { $set: { status: 'deleted', 'cleanup.requestedAt': new Date() }, $unset: { idempotency: 1 } },
      ),

    async markDeadLetterNotice(_id, previousNoticeAt, session) {
      const { matchedCount } = await endpoints.updateOne(
        { _id, deadLetterNoticeAt: previousNoticeAt ?? { $exists: false } },
        { $set: { deadLetterNoticeAt: Date.now() } },
        { session },
      );
      return matchedCount > 0;
    },
  };
}
