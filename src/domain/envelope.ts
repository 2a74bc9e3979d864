import type { WebhookEvent } from './event.ts';
import type { Policy } from './policy.ts';

/** Adds `data`, which is JSON text, to an object without parsing it. */
export function withRawData(fields: object, data: string): string {
  return `${JSON.stringify(fields).slice(0, -1)},"data":${data}}`;
}

/** What a body is: the envelope with the event's or the delivery's id, or the data alone. */
export type BodyForm = 'event' | 'delivery' | 'data';

export function bodyForm({ body, envelope_id }: Policy): BodyForm {
  return body === 'data' ? 'data' : envelope_id;
}

/** The body that a receiver gets. `id` is the event's or the delivery's, as the policy says. */
export function envelope(
  id: string,
  event: WebhookEvent,
  downloadUrl: (attachmentId: string) => string,
): string {
  const { _id, type, timestamp, livemode, data } = event;
  const body = withRawData({ id, event_id: _id, type, timestamp, livemode }, data);
  if (!event.attachments?.length) return body;
  const attachments = event.attachments.map((file) => ({
    id: file.id,
    filename: file.filename,
    content_type: file.contentType,
    size: file.size,
    download_url: downloadUrl(file.id),
  }));
  return `${body.slice(0, -1)},"attachments":${JSON.stringify(attachments)}}`;
}
