import type { Filter } from 'mongodb';
import { STORED_STATUSES, UNFINISHED_STATUSES } from '../domain/delivery.ts';
import type { Delivery, DeliveryStatus, StoredStatus } from '../domain/delivery.ts';
import { deliveryIdsOf } from '../domain/event.ts';
import { isBlocked } from '../domain/line.ts';
import type { Scope } from '../domain/tenant.ts';
import type { Collections } from './collections.ts';
import { firstInLines } from './lines.ts';
import { createdIn, findPage, within, type Page, type PageRequest, type TimeRange } from './queries.ts';

export interface DeliveryFilter extends TimeRange {
  succeeded?: boolean;
  status?: DeliveryStatus;
  endpointId?: string;
  eventId?: string;
  eventType?: string;
  reference?: string;
}

export type ShownDelivery = Delivery & { held: boolean; blockedBy?: string };

/** Deliveries as users see them: `held` worked out, and a deleted endpoint's gone before they are purged. */
export interface DeliveryLists {
  get(scope: Scope, id: string): Promise<ShownDelivery | null>;
  list(scope: Scope, filter: DeliveryFilter, page: PageRequest): Promise<Page<ShownDelivery>>;
}

const WITHOUT_BULK = { 'attempts.responseBody': 0, 'attempts.requestHeaders': 0, 'attempts.url': 0 };

function statusesFor({ status, succeeded }: DeliveryFilter): StoredStatus[] {
  const named = status === 'held' ? UNFINISHED_STATUSES : status ? [status] : STORED_STATUSES;
  if (succeeded === undefined) return [...named];
  return named.filter((candidate) => candidate !== 'pending' && (candidate === 'succeeded') === succeeded);
}

export function createDeliveryLists(collections: Collections): DeliveryLists {
  const { deliveries, endpoints, events } = collections;
  const endpointIds = (status: 'paused' | 'deleted', scope: Scope, _id?: string): Promise<string[]> =>
    endpoints.distinct('_id', { status, ...within(scope), _id });

  async function ofEvent(_id: string): Promise<Filter<Delivery>> {
    const event = await events.findOne({ _id }, { projection: { deliveries: 1, laterDeliveries: 1 } });
    return { _id: { $in: event ? deliveryIdsOf(event) : [] } };
  }

  async function show(rows: Delivery[], paused: string[]): Promise<ShownDelivery[]> {
    const lines = [...new Set(rows.filter(isBlocked).flatMap(({ line }) => line ?? []))];
    const firsts = lines.length > 0 ? await firstInLines(collections, { $in: lines }, lines.length) : [];
    const firstOf = new Map<string | undefined, string>(
      firsts.map(({ _id, deliveryId }) => [_id, deliveryId]),
    );
    const holding = new Set<string | undefined>(paused);
    return rows.map((row) => {
      const first = firstOf.get(row.line);
      return { ...row, held: holding.has(row.queue), blockedBy: first === row._id ? undefined : first };
    });
  }

  return {
    async get(scope, _id) {
      const delivery = await deliveries.findOne({ _id, ...within(scope) });
      const endpoint =
        delivery && (await endpoints.findOne({ _id: delivery.endpointId }, { projection: { status: 1 } }));
      if (!delivery || !endpoint || endpoint.status === 'deleted') return null;
      return (await show([delivery], endpoint.status === 'paused' ? [endpoint._id] : []))[0] ?? null;
    },

    async list(scope, filter, request) {
      const { status, succeeded, endpointId, eventId, eventType, reference } = filter;
      const [paused, deleted] = await Promise.all([
        endpointIds('paused', scope, endpointId),
        endpointIds('deleted', scope, endpointId),
      ]);
      // Naming every value of status and replaced lets MongoDB merge index ranges that are already in order.
      const conditions: Filter<Delivery>[] = [
        {
          status: { $in: statusesFor(filter) },
          replaced: succeeded === false ? false : { $in: [false, true] },
        },
        { ...within(scope), endpointId, eventType, reference, ...createdIn('dlv', filter) },
      ];
      if (eventId !== undefined) conditions.push(await ofEvent(eventId));
      if (deleted.length > 0) conditions.push({ endpointId: { $nin: deleted } });
      if (status === 'held') conditions.push({ endpointId: { $in: paused }, queue: { $exists: true } });
      if ((status === 'pending' || status === 'retrying') && paused.length > 0)
        conditions.push({ queue: { $nin: paused } });

      const page = await findPage(deliveries, { $and: conditions }, request, { projection: WITHOUT_BULK });
      return { ...page, rows: await show(page.rows, paused) };
    },
  };
}
