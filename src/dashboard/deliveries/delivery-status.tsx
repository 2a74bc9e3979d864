import type { VNode } from 'preact';
import type { Delivery } from '../../client/index.ts';
import { Badge, type Tone } from '../components/layout.tsx';

export const STATUSES: Record<Delivery['status'], [label: string, tone: Tone]> = {
  pending: ['Pending', 'info'],
  retrying: ['Retrying', 'warn'],
  held: ['Held', 'warn'],
  succeeded: ['Succeeded', 'good'],
  dead_letter: ['Dead letter', 'bad'],
  cancelled: ['Cancelled', 'plain'],
};

export const isUnfinished = ({ status }: Delivery): boolean =>
  ['pending', 'retrying', 'held'].includes(status);

export function DeliveryBadge({ delivery }: { delivery: Delivery }): VNode {
  const [label, tone] = STATUSES[delivery.status];
  return <Badge tone={tone}>{label}</Badge>;
}

/** The HTTP status, or why there was none. */
export const outcomeOf = ({ status_code, error }: Delivery['attempts'][number]): string =>
  status_code === null ? (error?.code.replaceAll('_', ' ') ?? '') : `HTTP ${status_code}`;
