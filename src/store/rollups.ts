import { countsForEndpoint, type AttemptRecord } from '../domain/attempt-record.ts';
import { hourOf, type AttemptCounts } from '../domain/health.ts';
import { latencyBucket } from '../domain/latency.ts';
import type { Scope } from '../domain/tenant.ts';
import { groupBy } from '../support/group-by.ts';
import type { Collections } from './collections.ts';
import { UNJOURNALED } from './connection.ts';

/** What figures are about: an endpoint if one is named, else a tenant, else the whole platform. */
export interface Subject {
  tenant: Scope;
  endpointId?: string;
}

export interface RollupStore {
  add(records: AttemptRecord[]): Promise<void>;
  /** The counts of each of `hours`, in their order. */
  read(subject: Subject, hours: number[]): Promise<AttemptCounts[]>;
}

interface Increase {
  endpointId?: string;
  hour: number;
  counters: Record<string, number>;
}

function rowId({ tenant, endpointId }: Subject, hour: number): string {
  return `${endpointId ?? (tenant === null ? 'all' : `tenant:${tenant}`)}:${hour}`;
}

/** Each attempt counts for its endpoint, its tenant and the platform, so a chart reads one row an hour. */
function increasesByRow(records: AttemptRecord[]): Map<string, Increase> {
  const increases = new Map<string, Increase>();
  const groups = groupBy(records, (record) => rowId(record, hourOf(record.attempt.at.getTime())));
  for (const group of groups.values()) {
    const { tenant, endpointId, attempt: first } = group[0] as AttemptRecord;
    const hour = hourOf(first.at.getTime());
    const names = group.flatMap(({ attempt }) => [
      attempt.error ? 'failed' : 'succeeded',
      `latency.${latencyBucket(attempt.durationMs)}`,
    ]);
    const counted = groupBy(names, (name) => name);
    for (const subject of [{ tenant, endpointId }, { tenant }, { tenant: null }]) {
      const _id = rowId(subject, hour);
      const increase = increases.get(_id) ?? { endpointId: subject.endpointId, hour, counters: {} };
      for (const [name, { length }] of counted)
        increase.counters[name] = (increase.counters[name] ?? 0) + length;
      increases.set(_id, increase);
    }
  }
  return increases;
}

export function createRollupStore({ rollups }: Collections): RollupStore {
  return {
    async add(records) {
      const counted = records.filter((record) => countsForEndpoint(record) && !record.attempt.replay);
      const updates = [...increasesByRow(counted)].map(([_id, { endpointId, hour, counters }]) => ({
        updateOne: {
          filter: { _id },
          update: { $inc: counters, $setOnInsert: { endpointId, hour: new Date(hour) } },
          upsert: true,
        },
      }));
      if (updates.length > 0) await rollups.bulkWrite(updates, { ordered: false, ...UNJOURNALED });
    },
    async read(subject, hours) {
      const ids = hours.map((hour) => rowId(subject, hour));
      const rows = await rollups.find({ _id: { $in: ids } }, { batchSize: ids.length + 1 }).toArray();
      const byId = new Map(rows.map((row) => [row._id, row]));
      return ids.map((id) => byId.get(id) ?? { latency: {} });
    },
  };
}
