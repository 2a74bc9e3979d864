import type { ContenderName } from '../contenders.ts';
import type { Options } from '../options.ts';
import type { Receiver } from './receiver.ts';
import type { Sender } from './sender.ts';

/** All that a case runs on. */
export interface Rig {
  contender: ContenderName;
  sender: Sender;
  receiver: Receiver;
  options: Options;
}

/** A data set's size under `--scale`. */
export function scaled({ options }: Rig, count: number): number {
  return Math.ceil(count * options.scale);
}
