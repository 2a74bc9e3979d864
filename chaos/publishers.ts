import { setTimeout as sleep } from 'node:timers/promises';
import type { Installation, Node } from './installation.ts';
import type { Accepted } from './ledger.ts';
import { randomFor, type Random } from './random.ts';

export interface Publishers {
  /** Publishes steadily until `stopping`. Every event is repeated, under its idempotency key, until it is accepted. */
  run(stopping: AbortSignal): Promise<void>;
  /** One large batch, sent first to this API. */
  burst(api: Node): Promise<void>;
}

type Draft = Omit<Accepted, 'id' | 'at' | 'deliveries'>;
type Receipt = Pick<Accepted, 'id' | 'deliveries'>;

const PUBLISHERS = 6;
const BURST_EVENTS = 30;
/** On a machine that cannot keep up, a longer backlog would be taken for a stall. */
const MOST_UNSENT = 60;

export function createPublishers(
  { name, ledger, call }: Installation,
  seed: number,
  perSecond: number,
): Publishers {
  const randoms = Array.from({ length: PUBLISHERS }, (_, index) => randomFor(seed, name, 'publisher', index));
  const bursts = randomFor(seed, name, 'bursts');
  let drafted = 0;

  /** A key has one publisher, which waits for each answer, so the order of acceptance is known. */
  function draft(random: Random, orderingKey: string): Draft {
    const data = { n: drafted++, amount: random.between(0, 100) };
    const type = random.pick(['order', 'order', 'invoice', 'account']);
    if (type === 'account') return { type, data, ordering_key: orderingKey };
    const inMs = (least: number, most: number): string =>
      new Date(Date.now() + random.between(least, most)).toISOString();
    if (type === 'order' && random.chance(0.04)) return { type, data, deliver_at: inMs(1000, 5000) };
    if (type === 'order' && random.chance(0.1)) return { type, data, expires_at: inMs(0, 3000) };
    return { type, data };
  }

  async function publish(drafts: Draft[], api?: Node): Promise<void> {
    const events = drafts.map((event) => ({ ...event, idempotency_key: `${event.data.n}` }));
    const { status, body } = await (events.length === 1
      ? call<Receipt>('POST', '/events', events[0], api)
      : call<{ data: Receipt[] }>('POST', '/events/batch', { events }, api));
    if (status !== 202) return void ledger.wrongAnswers.push(`A publish answered ${JSON.stringify(body)}`);
    const receipts = 'data' in body ? body.data : [body];
    ledger.accepted.push(
      ...drafts.map((event, index) => ({ ...event, ...receipts[index]!, at: Date.now() })),
    );
  }

  /** Of the latest events; an older one may have been cancelled or erased, and never come. */
  function unsent(): number {
    const arrived = new Set(ledger.arrivals.slice(-3000).map(({ n }) => n));
    const latest = ledger.accepted.slice(-500);
    return latest.filter(({ data, expires_at }) => !expires_at && !arrived.has(data.n)).length;
  }

  return {
    async run(stopping) {
      const publishers = randoms.map(async (random, index) => {
        while (!stopping.aborted) {
          const length = random.chance(0.75) ? 1 : random.between(2, 6);
          while (!stopping.aborted && unsent() > MOST_UNSENT) await sleep(500);
          await publish(Array.from({ length }, () => draft(random, `key-${index}`)));
          await sleep(random.between(0, (2000 * length * PUBLISHERS) / perSecond));
        }
      });
      await Promise.all(publishers);
    },
    burst(api) {
      const key = `burst-${drafted}`;
      return publish(
        Array.from({ length: BURST_EVENTS }, () => draft(bursts, key)),
        api,
      );
    },
  };
}
