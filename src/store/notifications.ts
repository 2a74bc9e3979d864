import type { Notification } from '../domain/notification.ts';
import type { Scope } from '../domain/tenant.ts';
import type { Collections } from './collections.ts';
import type { Transaction } from './connection.ts';
import { findPage, within, type Page, type PageRequest } from './queries.ts';

export interface NotificationStore {
  insert(notification: Notification, session: Transaction): Promise<void>;
  list(scope: Scope, page: PageRequest): Promise<Page<Notification>>;
  markRead(scope: Scope, id: string): Promise<Notification | null>;
}

export function createNotificationStore({ notifications }: Collections): NotificationStore {
  return {
    async insert(notification, session) {
      await notifications.insertOne(notification, { session });
    },
    list: (scope, page) => findPage(notifications, within(scope), page),
    markRead: (scope, _id) =>
      notifications.findOneAndUpdate(
        { _id, ...within(scope) },
        { $set: { read: true } },
        { returnDocument: 'after' },
      ),
  };
}
