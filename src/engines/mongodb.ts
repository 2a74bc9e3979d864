import { join } from 'node:path';
import { MongoClient } from 'mongodb';
import type { Engine } from './engine.ts';
import { LOOPBACK } from './ports.ts';

// A replica set, though of one node: a standalone server has no retryable writes or transactions.
export const REPLICA_SET = 'steadyhook';

const PARAMETERS = {
  // Nothing reads old snapshots, and five minutes of them crowd the cache when rows change often.
  minSnapshotHistoryWindowInSeconds: 5,
  // There is no other node for clients to move to, so a stop need not wait for them.
  shutdownTimeoutMillisForSignaledShutdown: 0,
  diagnosticDataCollectionEnabled: false,
};

export function mongodbUrl(port: number): string {
  return `mongodb://${LOOPBACK}:${port}/?replicaSet=${REPLICA_SET}`;
}

export function mongodbEngine(dataDir: string, port: number): Engine {
  return {
    title: 'MongoDB',
    binary: 'mongod',
    dir: join(dataDir, 'mongodb'),
    args: [
      '--dbpath=.',
      `--bind_ip=${LOOPBACK}`,
      `--port=${port}`,
      '--nounixsocket',
      `--replSet=${REPLICA_SET}`,
      '--oplogSize=512',
      '--wiredTigerCacheSizeGB=1',
      '--quiet',
      '--slowms=1000',
      ...Object.entries(PARAMETERS).map(([name, value]) => `--setParameter=${name}=${value}`),
    ],
    chosenPorts: [{ port, purpose: 'MongoDB', flag: '--mongodb-port' }],
    async prepare() {
      const host = `${LOOPBACK}:${port}`;
      const client = new MongoClient(`mongodb://${host}`, {
        directConnection: true,
        serverSelectionTimeoutMS: 2000,
        socketTimeoutMS: 10_000,
      });
      return makePrimary(client, host).finally(() => client.close());
    },
  };
}

async function makePrimary(client: MongoClient, host: string): Promise<boolean> {
  const admin = client.db('admin');
  const hello = await admin.command({ hello: 1 });
  if (hello.setName) return hello.isWritablePrimary === true;

  const config = { _id: REPLICA_SET, members: [{ _id: 0, host }] };
  const stored = await client.db('local').collection<typeof config>('system.replset').findOne();
  if (!stored) await admin.command({ replSetInitiate: config });
  // The set remembers its member by port, so on a new port the node finds itself outside it.
  else if (stored.members[0]?.host !== host) {
    await admin.command({ replSetReconfig: { ...stored, ...config }, force: true });
  }
  return false;
}
