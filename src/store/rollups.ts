import { countsForEndpoint, type AttemptRecord } from '../domain/attempt-record.ts';
import { latencyBucket } from '../domain/latency.ts';
import { HOUR } from '../domain/time.ts';
import { groupBy } from '../support/group-by.ts';
import type { Collections, RollupRow } from './collections.ts';
import { UNJOURNALED } from './connection.ts';

export interface RollupStore {
  add(records: AttemptRecord[]): Promise<void>;
  /** An endpoint's counts by the hour, from the hour that holds `since`. */
  since(endpointId: string, since: number): Promise<RollupRow[]>;
}

const hourOf = (time: number): number => time - (time % HOUR);

export function createRollupStore({ rollups }: Collections): RollupStore {
  return {
    async add(records) {
      const counted = records.filter((record) => countsForEndpoint(record) && !record.attempt.replay);
      const groups = groupBy(
        counted,
        ({ endpointId, attempt }) => `${endpointId}:${hourOf(attempt.at.getTime())}`,
      );
      const updates = [...groups].map(([_id, group]) => {
        const $inc: Record<string, number> = {};
        for (const { attempt } of group) {
          for (const counter of [
            attempt.error ? 'failed' : 'succeeded',
            `latency.${latencyBucket(attempt.durationMs)}`,
          ]) {
            $inc[counter] = ($inc[counter] ?? 0) + 1;
          }
        }
        const { endpointId, tenant, attempt } = group[0] as AttemptRecord;
        const $setOnInsert = { endpointId, tenant, hour: new Date(hourOf(attempt.at.getTime())) };
        return { updateOne: { filter: { _id }, update: { $inc, $setOnInsert }, upsert: true } };
      });
      if (updates.length > 0) await rollups.bulkWrite(updates, { ordered: false, ...UNJOURNALED });
    },
    since: (endpointId, since) =>
      rollups.find({ endpointId, hour: { $gte: new Date(hourOf(since)) } }).toArray(),
  };
}
