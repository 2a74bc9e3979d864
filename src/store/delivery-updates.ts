import type { UpdateFilter } from 'mongodb';
import { LEASE_MS, type Delivery, type SETTLED_STATUSES } from '../domain/delivery.ts';
import type { DeadLetterReason } from '../domain/schedule.ts';

/** The moves that a delivery can make, each written once so that no path leaves a stray field. */

export type DeliveryUpdate = UpdateFilter<Delivery>;

export const UNCLAIM = { owner: 1, leaseUntil: 1 } as const;
export const UNSETTLE = { settledAt: 1, deadLetterReason: 1, cancelledWithQueue: 1 } as const;

export function leaseFrom(dueAt: number): Date {
  return new Date(dueAt + LEASE_MS);
}

export function toWaiting(endpointId: string): DeliveryUpdate {
  // A delivery that comes back unsent keeps its age, which the limit on holding counts from.
  return { $set: { queue: endpointId }, $min: { queuedAt: new Date() }, $unset: UNCLAIM };
}

export function toSettled(
  status: (typeof SETTLED_STATUSES)[number],
  deadLetterReason?: DeadLetterReason,
): DeliveryUpdate {
  return {
    $set: { status, settledAt: new Date(), deadLetterReason },
    $unset: { ...UNCLAIM, queue: 1, queuedAt: 1, line: 1 },
  };
}

/** For a move made over the head of the delivery's workflow, which the sweeper then closes. */
export function superseding(update: DeliveryUpdate): DeliveryUpdate {
  return { ...update, $set: { ...update.$set, superseded: true } };
}
