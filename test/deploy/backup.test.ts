import { cpSync, rmSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { embedded } from '../start/embedded.ts';

test('a copy of a stopped data folder goes on elsewhere, with its keys and its sleeping retry', async () => {
  const flags = ['--allow-network', '127.0.0.0/8'];
  const original = await embedded();
  const before = await original.start(flags);
  const policy = { schedule: [0, ...Array.from({ length: 30 }, () => 3)], pause_threshold: 100 };
  const { receiver } = await before.api.endpoint(503, { policy });
  const { deliveryId } = await before.api.publish();
  await before.api.delivery(deliveryId, 'retrying');
  await before.server.kill();

  const copy = await embedded();
  cpSync(original.dataDir, copy.dataDir, { recursive: true });
  rmSync(original.dataDir, { recursive: true });
  receiver.answer = 200;
  const { api, server } = await copy.start(flags);
  expect(api.key).toBe(before.api.key);
  const { attempts } = await api.delivery(deliveryId, 'succeeded', 90_000);
  expect([attempts[0].status_code, attempts.at(-1).status_code]).toEqual([503, 200]);
  await server.kill();
}, 150_000);
