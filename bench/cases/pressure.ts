import { setTimeout as sleep } from 'node:timers/promises';
import { CONTENDERS } from '../contenders.ts';
import { measureLatencies, measureRate, milliseconds, percentile, RATE } from '../instrument/measure.ts';
import { waitForQuiet, type Figures } from '../instrument/measure.ts';
import { scaled, type Rig } from '../instrument/rig.ts';
import { drain, onEachEndpoint, openStream, publishAll } from '../instrument/stream.ts';
import { NEVER_PAUSE, type Case } from './case.ts';
import { throughput } from './comparison.ts';

async function burst(rig: Rig): Promise<Figures> {
  const usual = await throughput(rig, 1, 1);
  await waitForQuiet(rig);
  const stream = await openStream(rig);
  const events = scaled(rig, 20_000);
  const acceptMs = await milliseconds(() => publishAll(stream, events));
  await sleep(1000);
  const after = await measureRate(
    rig,
    () => stream.ledger.received(),
    () => sleep(rig.options.seconds * 1000),
  );
  // The rest would take minutes at a workflow an event. It is not timed, but the ledger still needs it.
  await rig.sender.launch(CONTENDERS.grouped.command);
  await drain(stream);
  return { 'accepted/s': (events / acceptMs) * 1000, 'usual deliveries/s': usual[RATE]!, ...after };
}

/** All in one tenant, so that fairness between tenants cannot help. Only the healthy endpoint is drained. */
async function isolation(rig: Rig): Promise<Figures> {
  const tenants = ['crowded'];
  const healthy = await openStream(rig, { tenants });
  await measureLatencies(healthy, 10, 10);
  const alone = await measureLatencies(healthy, scaled(rig, 100), 10);

  // Held until the window opens, so that it is whole then.
  const backlog = await openStream(rig, { tenants });
  await onEachEndpoint(backlog, 'POST', '/pause');
  await publishAll(backlog, scaled(rig, 50_000));
  const hanging = [];
  for (let count = 0; count < 20; count++) {
    const stream = await openStream(rig, { tenants, behaviour: 'hang', endpoint: { policy: NEVER_PAUSE } });
    await publishAll(stream, scaled(rig, 200));
    hanging.push(...stream.endpointIds);
  }
  await onEachEndpoint(backlog, 'POST', '/resume');
  // For 20 s, so that the window takes in the first timeouts, at 15 s.
  const beside = await measureLatencies(healthy, scaled(rig, 200), 10);

  for (const id of hanging) {
    const { status } = await rig.sender.api.call<{ status: string }>('GET', `/webhooks/${id}`);
    if (status !== 'active') throw new Error(`a hanging endpoint was ${status} before the window ended`);
  }
  return {
    'alone p99 ms': percentile(alone, 0.99),
    'beside p50 ms': percentile(beside, 0.5),
    'beside p99 ms': percentile(beside, 0.99),
  };
}

export const PRESSURE: Case[] = [
  {
    name: 'burst',
    suite: 'burst',
    title: 'Default, a burst of 20,000 in batches',
    contenders: ['default'],
    run: burst,
    targets: (median) => [
      { title: 'events accepted a second', value: median('default', 'accepted/s'), atLeast: 5000 },
      {
        title: 'rate afterwards ÷ usual rate',
        value: median('default', RATE) / median('default', 'usual deliveries/s'),
        atLeast: 0.9,
      },
    ],
  },
  {
    name: 'isolation',
    suite: 'isolation',
    title: 'A healthy endpoint beside 20 that hang and a backlog of 50,000',
    contenders: ['default', 'grouped'],
    run: isolation,
    targets: (median) =>
      (['default', 'grouped'] as const).map((contender) => ({
        title: `${contender}: p99 in ms, within 3 times its p99 alone or 1 s`,
        value: median(contender, 'beside p99 ms'),
        atMost: Math.max(1000, 3 * median(contender, 'alone p99 ms')),
      })),
  },
];
