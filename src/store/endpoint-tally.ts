import type { AnyBulkWriteOperation, UpdateFilter } from 'mongodb';
import { countsForEndpoint, type AttemptRecord } from '../domain/attempt-record.ts';
import type { EndpointOutline } from '../domain/endpoint.ts';
import { failureSummary } from '../domain/schedule.ts';
import { NO_STREAK } from '../domain/streak.ts';
import { SECOND } from '../domain/time.ts';
import { groupBy } from '../support/group-by.ts';
import type { Collections, EndpointRow } from './collections.ts';
import { UNJOURNALED } from './connection.ts';
import { OUTLINE } from './endpoints.ts';

/** What attempts tell an endpoint, and the durable reminder that its entity workflow must hear of it. */
export interface TallyStore {
  /** Counts attempts in the order given. Repeating a call with the same `tallyId` changes nothing. */
  add(records: AttemptRecord[], tallyId: string): Promise<void>;
  nudgesDue(limit: number): Promise<EndpointOutline[]>;
  /** Takes the right to send a nudge: one worker gets it, once a second. It falls due again unless acknowledged. */
  takeNudge(id: string): Promise<boolean>;
  /** The entity has dealt with `revision`, and wants nudging again at `remindAt`, if ever. */
  acknowledge(id: string, revision: number, remindAt: number | null): Promise<void>;
}

const NUDGE_INTERVAL_MS = SECOND;
const NUDGE_REPEAT_MS = 10 * SECOND;

/** What some attempts at one endpoint, in their order, change about it. */
function tallyUpdate(records: AttemptRecord[], tallyId: string): UpdateFilter<EndpointRow> {
  const counted = records.filter(countsForEndpoint);
  const lastSuccess = counted.findLastIndex(({ attempt }) => attempt.error === null);
  const failures = counted.slice(lastSuccess + 1).map(({ attempt }) => attempt);
  const deadLettered = records.some(({ outcome, test }) => outcome.kind === 'dead_letter' && !test);
  const gone = counted.some((record) => record.gone);

  const now = Date.now();
  const update = {
    $set: { tallyId, ...(gone && { gone }), ...(deadLettered && { lastDeadLetterAt: now }) } as Record<
      string,
      unknown
    >,
    $inc: { revision: 1 } as Record<string, number>,
    $min: { nudgeAt: new Date(now) } as Record<string, unknown>,
    $max: { backoffUntil: Math.max(...records.map((record) => record.backoffUntil)) },
  };
  const last = failures.at(-1);
  const lastFailure = last && failureSummary(last);
  if (lastSuccess !== -1) {
    update.$set.streak = last
      ? { failures: failures.length, firstAt: now, lastAt: now, lastFailure }
      : NO_STREAK;
  } else if (last) {
    update.$inc['streak.failures'] = failures.length;
    update.$min['streak.firstAt'] = now;
    Object.assign(update.$set, { 'streak.lastAt': now, 'streak.lastFailure': lastFailure });
  }
  return update;
}

function tallyWrites(records: AttemptRecord[], tallyId: string): AnyBulkWriteOperation<EndpointRow>[] {
  const uncounted = { tallyId: { $ne: tallyId } };
  const writes: AnyBulkWriteOperation<EndpointRow>[] = [];
  const successes: AttemptRecord[] = [];
  for (const [_id, group] of groupBy(records, ({ endpointId }) => endpointId)) {
    if (group.every(({ attempt }) => attempt.error === null))
      successes.push(...group.filter(countsForEndpoint).slice(-1));
    else writes.push({ updateOne: { filter: { _id, ...uncounted }, update: tallyUpdate(group, tallyId) } });
  }
  if (successes.length === 0) return writes;
  // Endpoints that only succeeded share one statement, which matches none of the healthy ones.
  const filter = {
    _id: { $in: successes.map(({ endpointId }) => endpointId) },
    'streak.failures': { $gt: 0 },
    ...uncounted,
  };
  return [...writes, { updateMany: { filter, update: tallyUpdate(successes, tallyId) } }];
}

export function createTallyStore({ endpoints }: Collections): TallyStore {
  const nudgeable = (): object => ({ nudgedAt: { $not: { $gt: new Date(Date.now() - NUDGE_INTERVAL_MS) } } });
  return {
    async add(records, tallyId) {
      const updates = tallyWrites(records, tallyId);
      if (updates.length > 0) await endpoints.bulkWrite(updates, { ordered: false, ...UNJOURNALED });
    },
    nudgesDue: (limit) =>
      endpoints
        .find({ nudgeAt: { $lte: new Date() }, ...nudgeable() }, { ...OUTLINE, sort: { nudgeAt: 1 }, limit })
        .toArray(),
    async takeNudge(_id) {
      const now = Date.now();
      const $set = { nudgedAt: new Date(now), nudgeAt: new Date(now + NUDGE_REPEAT_MS) };
      return (await endpoints.updateOne({ _id, ...nudgeable() }, { $set }, UNJOURNALED)).matchedCount > 0;
    },
    async acknowledge(_id, revision, remindAt) {
      const update =
        remindAt === null ? { $unset: { nudgeAt: 1 as const } } : { $set: { nudgeAt: new Date(remindAt) } };
      await endpoints.updateOne({ _id, revision }, update, UNJOURNALED);
    },
  };
}
