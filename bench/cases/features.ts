import { setTimeout as sleep } from 'node:timers/promises';
import { CONTENDERS } from '../contenders.ts';
import { measureThroughput, milliseconds, RATE, type Figures } from '../instrument/measure.ts';
import { scaled, type Rig } from '../instrument/rig.ts';
import { drain, openStream, waitForArrivals } from '../instrument/stream.ts';
import type { Case } from './case.ts';
import { buildHold, deadLetterHeld } from './holds.ts';

const suite = 'features';
const UNORDERED = 'unordered deliveries/s';

async function ordering(rig: Rig): Promise<Figures> {
  const grouped = rig.contender === 'grouped';
  const load = { batch: grouped ? 250 : 1, backlog: CONTENDERS[rig.contender].backlog(1) };
  async function rate(ordered: boolean): Promise<Figures> {
    const endpoint = { ordered, ...(grouped && { max_in_flight: rig.options.concurrency }) };
    return measureThroughput(rig, await openStream(rig, { endpoint, orderingKeys: 1000 }), load);
  }
  // The ordered run goes first, on the colder process.
  const ordered = await rate(true);
  return { ...ordered, [UNORDERED]: (await rate(false))[RATE]! };
}

async function recovery(rig: Rig): Promise<Figures> {
  const stream = await buildHold(rig, scaled(rig, 100_000), 1);
  const { api, accepted } = stream;
  const path = `/webhooks/${stream.endpointIds[0]}/recoveries`;
  const since = '2000-01-01T00:00:00Z';
  await deadLetterHeld(stream, stream.endpointIds[0]!);
  await api.call('POST', `${path}?dry_run=true`, { since }); // Returns once they are all dead letters.
  const dryRunMs = await milliseconds(() => api.call('POST', `${path}?dry_run=true`, { since }));

  let progress = { id: '', status: 'running', requeued: 0 };
  const ms = await milliseconds(async () => {
    progress = await api.call('POST', path, { since });
    await waitForArrivals(stream, accepted / 2);
    await rig.sender.launch(CONTENDERS[rig.contender].command);
    await drain(stream);
  });
  while (progress.status === 'running') {
    await sleep(100);
    progress = await api.call('GET', `/recoveries/${progress.id}`);
  }
  if (progress.requeued !== accepted) throw new Error(`it requeued ${progress.requeued} of ${accepted}`);
  const again = await api.call<{ total: number }>('POST', path, { since, include_missed: true });
  const { duplicates } = await stream.ledger.read();
  return {
    [RATE]: (accepted / ms) * 1000,
    'dry run ms': dryRunMs,
    duplicates,
    'taken by a second run': again.total,
  };
}

export const FEATURES: Case[] = [
  {
    name: 'ordering',
    suite,
    title: 'An ordered endpoint, 1,000 keys',
    contenders: ['default', 'grouped'],
    run: ordering,
    targets: (median) =>
      (['default', 'grouped'] as const).map((contender) => ({
        title: `${contender}: rate ÷ unordered`,
        value: median(contender, RATE) / median(contender, UNORDERED),
        atLeast: 0.5,
      })),
  },
  {
    name: 'recovery',
    suite,
    title: 'A recovery of 100,000 dead letters, with a restart in the middle',
    contenders: ['grouped'],
    run: recovery,
  },
];
