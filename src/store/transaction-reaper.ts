import type { Db, Document } from 'mongodb';
import { APP_NAME } from './connection.ts';

interface IdleTransaction {
  lsid: Document;
  transaction: { parameters: { txnNumber: number }; timeActiveMicros: number };
}

/**
 * A process that dies or freezes in mid-transaction leaves it open, and MongoDB makes every write to the
 * same rows wait a minute or more for it. Each call of the returned function aborts the transactions that
 * have done nothing since the call before, and returns how many. An owner that still lives starts again.
 */
export function createTransactionReaper(db: Db): () => Promise<number> {
  const admin = db.client.db('admin');
  const progressOf = ({ lsid, transaction }: IdleTransaction): string =>
    JSON.stringify([lsid.id, transaction.parameters.txnNumber, transaction.timeActiveMicros]);
  let seen = new Set<string>();

  return async () => {
    // A user needs no privilege to list and end its own sessions.
    const idle = await admin
      .aggregate<IdleTransaction>([
        { $currentOp: { idleSessions: true } },
        { $match: { type: 'idleSession', appName: APP_NAME, transaction: { $exists: true } } },
      ])
      .toArray();
    const abandoned = idle.filter((each) => seen.has(progressOf(each)));
    seen = new Set(idle.map(progressOf));
    if (abandoned.length > 0)
      await admin.command({ killSessions: abandoned.map(({ lsid }) => ({ id: lsid.id })) });
    return abandoned.length;
  };
}
