import type { EventType } from '../domain/event-type.ts';
import { newId } from '../domain/ids.ts';
import { createBatcher } from '../support/batcher.ts';
import { createBriefCache } from '../support/brief-cache.ts';
import type { Collections } from './collections.ts';
import { findPage, type Page, type PageRequest } from './queries.ts';

export interface EventTypeStore {
  get(name: string): Promise<EventType | undefined>;
  list(page: PageRequest): Promise<Page<EventType>>;
  put(type: Omit<EventType, '_id'>): Promise<EventType>;
  remove(name: string): Promise<boolean>;
}

export function createEventTypeStore({ eventTypes }: Collections): EventTypeStore {
  const cache = createBriefCache(
    250,
    createBatcher(async (names: string[]) => {
      const found = await eventTypes.find({ name: { $in: names } }).toArray();
      const byName = new Map(found.map((type) => [type.name, type]));
      return names.map((name) => byName.get(name));
    }),
  );

  return {
    get: (name) => cache.get(name),
    list: (page) => findPage(eventTypes, {}, page),
    async put(type) {
      const stored = await eventTypes.findOneAndUpdate(
        { name: type.name },
        { $set: type, $setOnInsert: { _id: newId('ety') } },
        { upsert: true, returnDocument: 'after' },
      );
      await cache.outwait();
      return stored as EventType;
    },
    async remove(name) {
      const { deletedCount } = await eventTypes.deleteOne({ name });
      await cache.outwait();
      return deletedCount > 0;
    },
  };
}
