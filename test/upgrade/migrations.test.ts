import { expect, test } from '@jest/globals';
import { formatAfter, migrate, MIGRATIONS } from '../../src/store/migrations.ts';
import { mongodb, startSteadyhook, unique } from '../support/steadyhook.ts';

async function dataIn(formatVersion, fields = {}) {
  const db = mongodb(unique('db'));
  await db.collection('settings').insertOne({ _id: 'installation', formatVersion, ...fields });
  return db;
}
const formatOf = async (db) => (await db.collection('settings').findOne()).formatVersion;
const noting = (name) => (db) => db.collection('ran').insertOne({ name });
const ran = async (db) => (await db.collection('ran').find().toArray()).map(({ name }) => name);

test('of many starts together, each migration that is due runs once, in order, before any goes on', async () => {
  const db = await dataIn(2);
  async function start() {
    await migrate(db, ['to 2', 'to 3', 'to 4'].map(noting));
    return ran(db);
  }
  for (const seen of await Promise.all(Array.from({ length: 8 }, start)))
    expect(seen).toEqual(['to 3', 'to 4']);
  expect(await formatOf(db)).toBe(4);
});

test('a migration that fails stops the start, and the next start goes on from it', async () => {
  const db = await dataIn(1);
  const failing = () => Promise.reject(new Error('disk full'));
  await expect(migrate(db, [noting('to 2'), failing])).rejects.toThrow(/from format 2 failed \(disk full\)/);
  await migrate(db, [noting('to 2'), noting('to 3')]);
  expect(await ran(db)).toEqual(['to 2', 'to 3']);
});

test('the migration of a process that died is taken over when its lease ends', async () => {
  const until = new Date(Date.now() + 1000);
  const db = await dataIn(1, { migrator: { owner: 'dead', until } });
  let beganAt;
  await migrate(db, [async () => void (beganAt = Date.now())]);
  expect(beganAt).toBeGreaterThanOrEqual(until.getTime());
  expect(await formatOf(db)).toBe(2);
});

test('newer data is refused, and left as it is', async () => {
  const db = await dataIn(formatAfter(MIGRATIONS) + 1);
  await expect(startSteadyhook({ database: db.databaseName })).rejects.toThrow(
    /in format \d+.*Upgrade Steadyhook/,
  );
  expect((await db.listCollections().toArray()).map(({ name }) => name)).toEqual(['settings']);
});
