import type { Filter } from 'mongodb';
import type { Delivery } from '../domain/delivery.ts';
import type { EndpointOutline } from '../domain/endpoint.ts';
import { allDeliveriesOf, type WebhookEvent } from '../domain/event.ts';
import type { Recovery, RecoveryScope } from '../domain/recovery.ts';
import { recipients } from '../domain/routing.ts';
import type { Scope } from '../domain/tenant.ts';
import type { Collections } from './collections.ts';
import type { Transaction } from './connection.ts';
import { BY_SETTLING, NO_ATTEMPTS, type Replayable } from './delivery-replays.ts';
import { createdIn, findPage, within, type Page, type PageRequest } from './queries.ts';

/** A stored event that an endpoint should have had. `cancelled` is its delivery, if it got as far as one. */
export interface Missed {
  event: WebhookEvent;
  cancelled?: Replayable;
}

export type RecoveryProgress = Partial<Pick<Recovery, 'status' | 'total' | 'requeued' | 'cursor' | 'nextAt'>>;

export interface RecoveryStore {
  insert(recovery: Recovery): Promise<void>;
  get(scope: Scope, id: string, session?: Transaction): Promise<Recovery | null>;
  list(endpointId: string, page: PageRequest): Promise<Page<Recovery>>;
  /** Changes a recovery that is still running. */
  update(id: string, progress: RecoveryProgress, session?: Transaction): Promise<void>;
  /** Running recoveries whose workflows are due a check, which is then not due until `nextCheckAt`. */
  dueForCheck(): Promise<Recovery[]>;
  checked(id: string, nextCheckAt: Date): Promise<void>;

  deadLetters(
    endpointId: string,
    scope: RecoveryScope,
    limit: number,
    session: Transaction,
  ): Promise<Replayable[]>;
  countDeadLetters(endpointId: string, scope: RecoveryScope): Promise<number>;
  /** Looks through a batch of events. `lastEventId` is null when there were none left. */
  missed(
    endpoint: EndpointOutline,
    scope: RecoveryScope,
    afterEventId: string,
    session?: Transaction,
  ): Promise<{ missed: Missed[]; lastEventId: string | null }>;
}

const EVENT_BATCH = 1000;
/** With a filter the events' data is read too, and each may be 1 MiB. */
const FILTERED_EVENT_BATCH = 200;

function ofTypes(eventTypes: string[]): { $in: (string | RegExp)[] } | undefined {
  if (eventTypes.includes('*')) return undefined;
  const prefix = (name: string): RegExp =>
    new RegExp(`^${name.slice(0, -1).replace(/[^\w\P{ASCII}]/gu, '\\$&')}`);
  return { $in: eventTypes.map((name) => (name.endsWith('.*') ? prefix(name) : name)) };
}

export function createRecoveryStore({ recoveries, deliveries, events }: Collections): RecoveryStore {
  const deadLettered = (
    endpointId: string,
    { since, until, eventTypes }: RecoveryScope,
  ): Filter<Delivery> => ({
    endpointId,
    status: 'dead_letter',
    replaced: false,
    settledAt: { $gte: since, $lte: until },
    eventType: ofTypes(eventTypes),
  });

  return {
    async insert(recovery) {
      await recoveries.insertOne(recovery);
    },
    get: (scope, _id, session) => recoveries.findOne({ _id, ...within(scope) }, { session }),
    list: (endpointId, page) => findPage(recoveries, { endpointId }, page),
    async update(_id, progress, session) {
      const ended = progress.status !== undefined && progress.status !== 'running';
      await recoveries.updateOne(
        { _id, status: 'running' },
        { $set: progress, ...(ended && { $unset: { checkAt: 1 } }) },
        { session },
      );
    },
    dueForCheck: () => recoveries.find({ checkAt: { $lte: new Date() } }, { limit: 100 }).toArray(),
    async checked(_id, checkAt) {
      await recoveries.updateOne({ _id, status: 'running' }, { $set: { checkAt } });
    },

    deadLetters: (endpointId, scope, limit, session) =>
      deliveries
        .find(deadLettered(endpointId, scope), {
          ...NO_ATTEMPTS,
          ...BY_SETTLING,
          sort: { settledAt: 1 },
          limit,
          batchSize: limit + 1,
          session,
        })
        .toArray(),
    countDeadLetters: (endpointId, scope) =>
      deliveries.countDocuments(deadLettered(endpointId, scope), BY_SETTLING),

    async missed(endpoint, scope, afterEventId, session) {
      const { tenant, filter } = endpoint;
      const limit = filter ? FILTERED_EVENT_BATCH : EVENT_BATCH;
      const range = { ...createdIn('evt', scope)._id, $gt: afterEventId };
      const batch = await events
        .find(
          { tenant, _id: range, type: ofTypes(scope.eventTypes) },
          { projection: filter ? {} : { data: 0 }, session },
        )
        .hint({ tenant: 1, _id: 1 })
        .sort({ _id: 1 })
        .limit(limit)
        .batchSize(limit + 1)
        .toArray();

      const now = new Date();
      const owed = batch
        .filter(({ test, erasedAt, expiresAt }) => !test && !erasedAt && !(expiresAt && expiresAt <= now))
        .filter((event) => recipients(event, [endpoint]).length > 0)
        .map((event) => ({
          event,
          lastId: allDeliveriesOf(event).findLast(({ endpointId }) => endpointId === endpoint._id)?.id,
        }));
      const dropped = await deliveries
        .find(
          {
            _id: { $in: owed.flatMap(({ lastId }) => lastId ?? []) },
            status: 'cancelled',
            cancelledWithQueue: true,
            replaced: false,
          },
          { ...NO_ATTEMPTS, hint: '_id_', session },
        )
        .toArray();
      const cancelled = new Map<string | undefined, Replayable>(
        dropped.map((delivery) => [delivery._id, delivery]),
      );
      return {
        missed: owed
          // A `new_event` replay was meant for one endpoint, and no other has missed it.
          .filter(({ event, lastId }) => (lastId === undefined ? !event.replayOf : cancelled.has(lastId)))
          .map(({ event, lastId }) => ({ event, cancelled: cancelled.get(lastId) })),
        lastEventId: batch.at(-1)?._id ?? null,
      };
    },
  };
}
