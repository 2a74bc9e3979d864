import { measureRate, waitForQuiet, type Figures } from '../instrument/measure.ts';
import type { Rig } from '../instrument/rig.ts';
import { drain, onEachEndpoint, openStream, publishAll, waitForArrivals } from '../instrument/stream.ts';
import type { Stream } from '../instrument/stream.ts';

/** Paused endpoints, each holding so many events. */
export async function buildHold(rig: Rig, events: number, endpoints: number): Promise<Stream> {
  const stream = await openStream(rig, { endpoints });
  await onEachEndpoint(stream, 'POST', '/pause');
  await publishAll(stream, events);
  await waitForQuiet(rig);
  return stream;
}

/** The rate from the start of `release` until all of the stream has arrived. */
export async function measureRelease(
  rig: Rig,
  stream: Stream,
  release: () => Promise<void>,
): Promise<Figures> {
  const figures = await measureRate(
    rig,
    () => stream.ledger.received(),
    async () => {
      await release();
      await waitForArrivals(stream, stream.accepted * stream.endpoints);
    },
  );
  await drain(stream);
  return figures;
}

export async function measureHoldDrain(rig: Rig, events: number, endpoints: number): Promise<Figures> {
  const stream = await buildHold(rig, events, endpoints);
  return measureRelease(rig, stream, () => onEachEndpoint(stream, 'POST', '/resume'));
}

export function deadLetterHeld({ api }: Stream, endpointId: string): Promise<unknown> {
  return api.call('POST', `/webhooks/${endpointId}/resume`, { held: 'dead_letter' });
}

/** Replays the endpoint's oldest 500 dead letters. */
export function replayDeadLetters(
  { api }: Stream,
  endpointId: string,
): Promise<{ requeued: number; remaining: number }> {
  return api.call('POST', `/webhooks/${endpointId}/replay-dead-letter?since=2000-01-01T00:00:00Z`);
}
