import pLimit from 'p-limit';
import { firstFreshRank } from '../domain/delivery.ts';
import type { EndpointOutline } from '../domain/endpoint.ts';
import { SECOND } from '../domain/time.ts';
import type { DeliveryQueue, Waiting } from '../store/delivery-queue.ts';
import type { Lanes } from './lanes.ts';

/** The head of one endpoint's queue in MongoDB. */
interface Head {
  endpoint: EndpointOutline;
  rows: Map<string, Waiting>;
  /** MongoDB holds waiting deliveries that are not in `rows`. */
  more: boolean;
  reading: boolean;
  readAt: number;
  /** Some of its rows have gone since it was read. */
  served: boolean;
  freshFirst: boolean;
}

const LEAST_DEPTH = 32;
const SHORT_PER_REFILL = 1000;
const STALE_PER_REFILL = 4;
const STALE_MS = SECOND;

function interleave<Item>(first: Item[], second: Item[]): Item[] {
  return Array.from({ length: Math.max(first.length, second.length) }).flatMap((_, index) =>
    [first[index], second[index]].filter((item) => item !== undefined),
  );
}

/**
 * Decides what goes next: tenants take turns, and within a tenant, endpoints do. It holds only the head
 * of each queue, so its size does not depend on the backlog's. It is a hint: claims are made in MongoDB.
 */
export class Backlog {
  private readonly heads = new Map<string, Head>();
  private readonly byEvent = new Map<string, Set<Waiting>>();
  /** Whose turn is next, by insertion order. */
  private readonly turns = new Map<string, Set<Head>>();
  private readonly reads = pLimit(8);

  /** `ahead` is how many deliveries a lane may hold beyond its open requests. */
  constructor(
    private readonly queue: DeliveryQueue,
    private readonly lanes: Lanes,
    private readonly ahead: (endpoint: EndpointOutline) => number,
  ) {}

  /** Takes in which endpoints have deliveries waiting in MongoDB, and how each of them stands. */
  discover(endpoints: EndpointOutline[]): void {
    for (const endpoint of endpoints) this.headOf(endpoint).more = true;
  }

  /** Takes in a delivery that was just journaled, to save reading it back. */
  offer(row: Waiting, endpoint: EndpointOutline): void {
    const head = this.headOf(endpoint);
    if (head.more || head.reading || head.rows.size >= this.depth(head)) head.more = true;
    else this.add(head, row);
  }

  /** Reads on where a head is too short for the next `events` events, and lines up the heads that can go. */
  async refill(events: number): Promise<void> {
    const now = Date.now();
    const short: Head[] = [];
    const stale: Head[] = [];
    for (const head of this.heads.values()) {
      const { endpoint, rows, more } = head;
      if (endpoint.status !== 'active' || (rows.size === 0 && !more)) {
        this.clear(head);
        this.heads.delete(endpoint._id);
        continue;
      }
      const wanted = Math.min(events, this.room(head, now));
      if (wanted <= 0) continue;
      if (more && rows.size < wanted) short.push(head);
      else if (more && head.served && now - head.readAt > STALE_MS) stale.push(head);
      const queued = this.turns.get(endpoint.tenant);
      if (queued) queued.add(head);
      else this.turns.set(endpoint.tenant, new Set([head]));
    }
    // Reading a head again lets in the fresh events that have come since.
    const due = [...short.slice(0, SHORT_PER_REFILL), ...stale.slice(0, STALE_PER_REFILL)];
    if (due.length > 0) await this.reads.map(due, (head) => this.read(head));
  }

  /** The next event's deliveries, to every endpoint that has room for its own. Empty if nothing can go. */
  take(now: number): Waiting[] {
    for (const [tenant, heads] of this.turns) {
      this.turns.delete(tenant);
      for (const head of heads) {
        heads.delete(head);
        const next = this.room(head, now) > 0 ? head.rows.values().next().value : undefined;
        if (!next) continue;
        this.turns.set(tenant, heads.add(head));
        return [...(this.byEvent.get(next.eventId) ?? [])].filter((row) => this.takeIfRoom(row, now));
      }
    }
    return [];
  }

  private takeIfRoom(row: Waiting, now: number): boolean {
    const head = this.heads.get(row.endpointId);
    if (!head || this.room(head, now) <= 0) return false;
    this.remove(head, row);
    head.served = true;
    return true;
  }

  private async read(head: Head): Promise<void> {
    const { endpoint } = head;
    const depth = this.depth(head);
    Object.assign(head, { more: false, reading: true, served: false, readAt: Date.now() });
    try {
      let rows = await this.queue.head(endpoint._id, '', depth);
      const freshRank = firstFreshRank(endpoint);
      if (rows.length === depth) head.more = true;
      if (rows.length === depth && (rows.at(-1)?.rank ?? '') < freshRank) {
        // Replays or a released hold fill the head, so fresh events take turns with them.
        const fresh = await this.queue.head(endpoint._id, freshRank, depth);
        head.freshFirst = !head.freshFirst;
        rows = head.freshFirst ? interleave(fresh, rows) : interleave(rows, fresh);
      }
      this.clear(head);
      for (const row of rows) this.add(head, row);
    } finally {
      head.reading = false;
    }
  }

  private headOf(endpoint: EndpointOutline): Head {
    let head = this.heads.get(endpoint._id);
    if (head) head.endpoint = endpoint;
    else {
      head = {
        endpoint,
        rows: new Map(),
        more: false,
        reading: false,
        served: false,
        readAt: Date.now(),
        freshFirst: false,
      };
      this.heads.set(endpoint._id, head);
    }
    return head;
  }

  private room({ endpoint }: Head, now: number): number {
    return this.lanes.get(endpoint._id).room(endpoint, this.ahead(endpoint), now);
  }

  private depth({ endpoint }: Head): number {
    return LEAST_DEPTH + this.lanes.get(endpoint._id).capacity(endpoint, this.ahead(endpoint));
  }

  private add(head: Head, row: Waiting): void {
    if (head.rows.has(row._id)) return;
    head.rows.set(row._id, row);
    const siblings = this.byEvent.get(row.eventId);
    if (siblings) siblings.add(row);
    else this.byEvent.set(row.eventId, new Set([row]));
  }

  private remove(head: Head, row: Waiting): void {
    head.rows.delete(row._id);
    const siblings = this.byEvent.get(row.eventId);
    siblings?.delete(row);
    if (siblings?.size === 0) this.byEvent.delete(row.eventId);
  }

  private clear(head: Head): void {
    for (const row of head.rows.values()) this.remove(head, row);
  }
}
