import { X } from 'lucide-preact';
import type { VNode } from 'preact';
import { SECOND } from '../../domain/time.ts';
import { counted, duration } from '../format.ts';

/** A schedule's attempts, each with its wait since the one before. */
export function Timeline({ schedule }: { schedule: number[] }): VNode {
  const total = schedule.reduce((sum, seconds) => sum + seconds, 0);
  return (
    <>
      <ol class="timeline" aria-label="Retry schedule">
        {schedule.map((seconds, step) => (
          <li key={step} class="info">
            <b>{step + 1}</b>
            {seconds === 0 ? 'At once' : `+${duration(seconds * SECOND)}`}
          </li>
        ))}
        <li class="plain muted">
          <b>
            <X />
          </b>
          Dead letter
        </li>
      </ol>
      <p class="muted">
        Up to {counted(schedule.length, 'attempt')}
        {total > 0 && ` over about ${duration(total * SECOND)}`}. A delivery that fails them all is kept as a
        dead letter, which you can replay.
      </p>
    </>
  );
}
