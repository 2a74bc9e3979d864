import { setTimeout as sleep } from 'node:timers/promises';
import type { AttemptRecord } from '../domain/attempt-record.ts';
import { maskUrl } from '../domain/credentials.ts';
import { wakeAt } from '../domain/delivery.ts';
import { mayGo, type Endpoint } from '../domain/endpoint.ts';
import { bodyForm } from '../domain/envelope.ts';
import type { WebhookEvent } from '../domain/event.ts';
import { schemaFailures } from '../domain/json-schema.ts';
import { resolvePolicy } from '../domain/policy.ts';
import type { Reply } from '../domain/reply.ts';
import { backoffMs, outcomeOf } from '../domain/schedule.ts';
import { SECOND } from '../domain/time.ts';
import type { Claim } from '../domain/workflow-contract.ts';
import { deliveryWorkflowId } from '../domain/workflow-ids.ts';
import type { Sender, Sent } from '../outbound/sender.ts';
import type { Progress } from '../store/delivery-attempts.ts';
import type { Store } from '../store/index.ts';
import { countFreezes } from '../support/freezes.ts';
import { PATIENCE_MS, type Lane, type Lanes } from './lanes.ts';
import type { Recorder } from './recorder.ts';
import type { Webhooks } from './webhook.ts';

/** What the workflow that holds a claim has left to do. */
export type Verdict = { kind: 'done' } | { kind: 'later' | 'dead_letter'; delivery: Progress };

/** Which workflow is trying. A probe is the entity's: it goes to a paused endpoint and uses no step. */
export type Caller = 'event' | 'delivery' | 'probe';

export interface Courier {
  /** Makes at most one attempt. It rejects only for Steadyhook's own faults, which use no step. */
  attempt(claim: Claim, caller: Caller): Promise<Verdict>;
}

export interface CourierContext {
  store: Store;
  sender: Sender;
  webhooks: Webhooks;
  lanes: Lanes;
  record: Recorder;
}

const DONE: Verdict = { kind: 'done' };
/** After a refusal, long enough for the dispatcher to poll and learn the reason. */
const REFUSAL_REST_MS = 250;
/** A fence read longer ago than this may have been overtaken by a cancellation, an expiry or another worker. */
const FENCE_LIFE_MS = 4 * SECOND;

/** The fence. Null means that the claim stands and the attempt is due by `now`. */
export function verdictOn(delivery: Progress | undefined, owner: string, now: number): Verdict | null {
  if (delivery?.owner !== owner) return DONE;
  if (delivery.status === 'dead_letter') return { kind: 'dead_letter', delivery };
  return wakeAt(delivery) > now ? { kind: 'later', delivery } : null;
}

function isOpen(endpoint: Endpoint | undefined, caller: Caller): endpoint is Endpoint {
  if (!endpoint) return false;
  return caller === 'probe'
    ? mayGo({ ...endpoint, status: 'active', streak: { failures: 0 } }, Date.now()) &&
        endpoint.status === 'paused'
    : mayGo(endpoint, Date.now());
}

function schemaRefusal(failures: string[]): Sent {
  const error = { code: 'schema_invalid', message: `Not sent: ${failures.join('; ')}` } as const;
  return {
    reply: { statusCode: null, error, body: null, retryAfter: null, durationMs: 0 },
    requestHeaders: [],
  };
}

export function createCourier({ store, sender, webhooks, lanes, record }: CourierContext): Courier {
  async function giveBack({ deliveryId, endpointId, owner }: Claim, lane: Lane): Promise<Verdict> {
    lane.notBefore = Math.max(lane.notBefore, Date.now() + REFUSAL_REST_MS);
    await store.queue.giveBack({ _id: deliveryId, endpointId, owner });
    return DONE;
  }

  async function awaitRate({ _id, rateLimit }: Endpoint, lane: Lane): Promise<boolean> {
    if (rateLimit === null) return true;
    const intervalMs = SECOND / rateLimit;
    const waitMs = await store.endpoints.bookRate(_id, intervalMs, PATIENCE_MS);
    const booked = waitMs <= PATIENCE_MS;
    lane.notBefore = Date.now() + waitMs + (booked ? intervalMs : 0) - SECOND;
    if (booked) await sleep(waitMs);
    return booked;
  }

  async function send(
    claim: Claim,
    caller: Caller,
    delivery: Progress,
    endpoint: Endpoint,
    event: WebhookEvent,
    schema?: string | null,
  ): Promise<[AttemptRecord, Reply]> {
    const policy = resolvePolicy(endpoint.policy);
    const sending = { event, deliveryId: delivery._id, number: delivery.attemptCount + 1, at: new Date() };
    const failures = schemaFailures(schema, event);
    const freezes = countFreezes();
    const { reply, requestHeaders } =
      failures.length > 0 ? schemaRefusal(failures) : await sender.send(webhooks.request(sending, endpoint));
    // The answer may have come in time, with no one awake to read it.
    if (reply.statusCode === null && countFreezes() > freezes)
      throw new Error(
        'This process stood still during an attempt, which is not counted and will be repeated',
      );
    const now = Date.now();
    const backoff = backoffMs(reply, now);
    const attempt = {
      number: sending.number,
      at: sending.at,
      durationMs: Math.round(reply.durationMs),
      statusCode: reply.statusCode,
      error: reply.error,
      responseBody: reply.body,
      replay: delivery.replayedAt > 0,
      url: maskUrl(endpoint.credentials.url),
      requestHeaders: JSON.stringify(requestHeaders),
      bodyForm: bodyForm(policy),
    };
    const result: AttemptRecord = {
      deliveryId: delivery._id,
      endpointId: endpoint._id,
      tenant: endpoint.tenant,
      owner: claim.owner,
      step: delivery.step,
      line: delivery.line,
      attempt,
      outcome:
        caller === 'probe' && reply.error ? { kind: 'wait' } : outcomeOf(policy, delivery.step, reply, now),
      // A probe that gets through resumes its endpoint, whichever delivery it happened to take.
      test: delivery.test === true && !(caller === 'probe' && !reply.error),
      gone: reply.statusCode === 410 && policy.pause_on_410,
      backoffUntil: backoff > 0 ? now + backoff : 0,
    };
    return [result, reply];
  }

  /** Everything is read once the slot is held, so the request goes by the latest URL, secret and status. */
  async function withSlot(
    claim: Claim,
    caller: Caller,
    lane: Lane,
  ): Promise<Verdict | [AttemptRecord, Reply]> {
    const { deliveryId, eventId, endpointId, owner } = claim;
    const fencedAt = performance.now();
    const [delivery, event] = await Promise.all([
      store.attempts.progress(deliveryId),
      store.events.load(eventId),
    ]);
    const verdict = verdictOn(delivery, owner, Date.now());
    if (!delivery || verdict?.kind === 'done') return DONE;
    // An event's activity can run again after a crash; by then the delivery may have moved on.
    if (caller === 'event' && delivery.workflowId === deliveryWorkflowId(deliveryId))
      return { kind: 'later', delivery };
    if (verdict && caller === 'event') {
      await store.queue.reassign([deliveryId], owner, deliveryWorkflowId(deliveryId), wakeAt(delivery));
    }
    if (verdict) return verdict;
    if (delivery.expiresAt && delivery.expiresAt.getTime() <= Date.now())
      return store.expiry.claimed(deliveryId).then(() => DONE);
    if (!event) return store.attempts.cancel(deliveryId, owner).then(() => DONE);

    const [endpoint, enabled, type] = await Promise.all([
      store.endpoints.cache.get(endpointId),
      store.settings.deliveryEnabled(),
      store.eventTypes.get(event.type),
    ]);
    if (!enabled || lanes.closed || !isOpen(endpoint, caller)) return giveBack(claim, lane);
    if (performance.now() - fencedAt > FENCE_LIFE_MS)
      throw new Error('Reading a delivery took too long to act on; it will be read again');
    return send(claim, caller, delivery, endpoint, event, type?.schema);
  }

  async function attempt(claim: Claim, caller: Caller, lane: Lane): Promise<Verdict> {
    const endpoint = await store.endpoints.cache.get(claim.endpointId);
    if (lanes.closed || !isOpen(endpoint, caller) || !(await lane.acquire(endpoint.maxInFlight)))
      return giveBack(claim, lane);

    const acquiredAt = performance.now();
    let reply: Reply | undefined;
    let recorded: Promise<void>;
    try {
      const result = (await awaitRate(endpoint, lane))
        ? await withSlot(claim, caller, lane)
        : await giveBack(claim, lane);
      if (!Array.isArray(result)) return result;
      reply = result[1];
      recorded = record(result[0]);
      // A failure keeps its slot until it is counted, so that the next attempt sees a pause or a 429 coming.
      if (reply.error) await recorded;
    } finally {
      lane.release(performance.now() - acquiredAt, reply);
    }
    await recorded;
    if (!reply.error) return DONE;
    return verdictOn(await store.attempts.progress(claim.deliveryId), claim.owner, -Infinity) ?? DONE;
  }

  return {
    async attempt(claim, caller) {
      const lane = lanes.get(claim.endpointId);
      // The dispatcher has reserved room for an event's deliveries, and must leave room for the others too.
      const reserved = caller === 'event' ? 0 : 1;
      lane.reserved += reserved;
      try {
        return await attempt(claim, caller, lane);
      } finally {
        lane.reserved -= reserved;
      }
    },
  };
}
