import { MongoClient, MongoError, MongoServerError, type ClientSession, type Db } from 'mongodb';
import { StartupError } from '../support/startup-error.ts';

export type Transaction = ClientSession;

/**
 * For writes whose loss costs at most a repeated send or a count that is off by a few. Everything else
 * waits for a majority's journal.
 */
export const UNJOURNALED = { writeConcern: { w: 1 } } as const;

export async function connect(url: string): Promise<Db> {
  let client: MongoClient | undefined;
  try {
    client = new MongoClient(url, {
      appName: 'steadyhook',
      writeConcern: { w: 'majority' },
      readPreference: 'primary',
      ignoreUndefined: true,
      serverSelectionTimeoutMS: 3000,
    });
    const namesDatabase = /\/\/[^/]+\/[^?]/.test(url);
    const db = client.db(namesDatabase ? undefined : 'steadyhook');
    const hello = await db.command({ hello: 1 });
    if (hello.setName || hello.msg === 'isdbgrid') return db;
    throw new Error(
      'it is a standalone server, which has no transactions. Start it with --replSet and run rs.initiate(); one node is enough',
    );
  } catch (error) {
    await client?.close();
    throw new StartupError(`Cannot use the MongoDB at --mongodb-url: ${(error as Error).message}`);
  }
}

/** Runs `work` atomically. It runs again after a conflict, so it must have no other effects. */
export function transact<Result>(db: Db, work: (session: Transaction) => Promise<Result>): Promise<Result> {
  return db.client.withSession((session) => session.withTransaction(work));
}

export function isDuplicateKey(error: unknown): boolean {
  return error instanceof MongoServerError && error.code === 11_000;
}

/** Whether MongoDB, and not this program, is the likely cause. */
export function isStoreFault(error: unknown): boolean {
  return error instanceof MongoError;
}
