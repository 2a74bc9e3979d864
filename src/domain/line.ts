import type { Delivery } from './delivery.ts';
import type { EndpointOutline } from './endpoint.ts';

/**
 * A line is the unfinished deliveries of one ordering key to one ordered endpoint. They wait in the
 * endpoint's queue like any other, but behind this mark, which the dispatcher never reads past. The
 * mark comes off whichever is first in its line.
 */
export const BLOCKED = '~';

export function isBlocked({ line, rank }: Pick<Delivery, 'line' | 'rank'>): boolean {
  return line !== undefined && rank.startsWith(BLOCKED);
}

/** Where a delivery starts to wait: at the back of its line, if it has one. */
export function lineUp(
  endpoint: EndpointOutline,
  orderingKey: string | undefined,
  rank: string,
): Pick<Delivery, 'line' | 'rank'> {
  if (!endpoint.ordered || orderingKey === undefined) return { rank };
  return { line: `${endpoint._id} ${orderingKey}`, rank: BLOCKED + rank };
}
