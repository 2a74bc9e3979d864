import type { ContenderName } from '../contenders.ts';
import type { Figures } from '../instrument/measure.ts';
import type { Rig } from '../instrument/rig.ts';

/** The median of a figure over the rounds. NaN if it was not measured, or if any of its runs was void. */
export type Median = (contender: ContenderName, figure: string) => number;

export interface Target {
  title: string;
  value: number;
  atLeast?: number;
  atMost?: number;
}

export interface Case {
  name: string;
  /** A suite's cases run in order on one process for each contender, and share its data. */
  suite: string;
  title: string;
  contenders: ContenderName[];
  run(rig: Rig): Promise<Figures>;
  targets?(median: Median): Target[];
}

/** An endpoint policy under which failures never pause the endpoint. */
export const NEVER_PAUSE = { preset: 'standard', pause_after_seconds: 3600 };

/** A policy whose one retry follows quickly. */
export const RETRY_SOON = { ...NEVER_PAUSE, schedule: [0, 1], jitter: 0 };
