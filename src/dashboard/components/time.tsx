import { signal } from '@preact/signals';
import type { VNode } from 'preact';
import { SECOND } from '../../domain/time.ts';
import { dateAndTime, fromNow } from '../format.ts';

const now = signal(Date.now());

setInterval(() => (now.value = Date.now()), SECOND);

export function Relative({ time }: { time: string }): VNode {
  return (
    <time dateTime={time} title={dateAndTime(time)}>
      {fromNow(time, now.value)}
    </time>
  );
}
