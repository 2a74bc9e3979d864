import { createdAt, newId } from './ids.ts';

export const TEST_EVENT_TYPE = 'webhook.test';

export interface Attachment {
  id: string;
  filename: string;
  contentType: string;
  size: number;
}

/** An event as it is published. */
export interface EventDraft {
  tenant: string;
  type: string;
  livemode: boolean;
  /** The JSON text of `data`. It is never parsed and rewritten, so it arrives byte for byte. */
  data: string;
  timestamp?: string;
  reference?: string;
  idempotencyKey?: string;
  attachments?: Attachment[];
  /** Why the data failed its type's schema when it was published. */
  warnings?: string[];
  /** On a `new_event` replay, the first event's id. */
  replayOf?: string;
}

export interface WebhookEvent extends EventDraft {
  _id: string;
  timestamp: string;
  /** The deliveries that publishing made, which a repeated publish is told again. */
  deliveries: { id: string; endpointId: string }[];
  /** The deliveries that replays added. With `deliveries`, this saves an index on the event id. */
  replayDeliveryIds?: string[];
}

export function newEvent(draft: EventDraft): WebhookEvent {
  const _id = newId('evt');
  return { ...draft, _id, timestamp: draft.timestamp ?? createdAt(_id).toISOString(), deliveries: [] };
}

export function deliveryIdsOf(event: Pick<WebhookEvent, 'deliveries' | 'replayDeliveryIds'>): string[] {
  return [...event.deliveries.map(({ id }) => id), ...(event.replayDeliveryIds ?? [])];
}

/** The event that a `new_event` replay sends: the same bytes, with `replay_of` added once. */
export function replayedEvent(event: WebhookEvent): WebhookEvent {
  const { tenant, type, livemode, timestamp, reference, attachments, replayOf = event._id } = event;
  const members = event.data.slice(0, -1);
  const comma = /^\{\s*$/.test(members) ? '' : ',';
  const data = event.replayOf ? event.data : `${members}${comma}"replay_of":"${replayOf}"}`;
  return newEvent({ tenant, type, livemode, timestamp, reference, attachments, replayOf, data });
}
