import type { ReplayIdentity } from './policy.ts';

export interface EventType {
  _id: string;
  name: string;
  description: string | null;
  /** JSON text, like `example`: a schema's keys start with `$`. */
  schema: string | null;
  example: string | null;
  replayAs: ReplayIdentity | null;
}
