/** What the publisher and the receiver, which are separate processes, agree on. */

export const SECRET = `whsec_${Buffer.alloc(32, 'benchmark').toString('base64')}`;

/** Every event's data starts with this and its number in its stream, so the receiver parses no JSON. */
export const SEQUENCE_MARK = '"seq":';

/** Milliseconds on the machine's monotonic clock, which all processes share. */
export function now(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}

export type Behaviour = 'succeed' | 'fail-first' | 'hang';

export interface LedgerSettings {
  /** How many endpoints each event goes to. */
  endpoints: number;
  behaviour: Behaviour;
  replyAfterMs: number;
}

export interface LedgerReading {
  /** When each delivery first succeeded, at `sequence * endpoints + endpoint`. A hole has not arrived. */
  arrivals: (number | undefined)[];
  duplicates: number;
  badSignatures: number;
}

export type ReceiverRequest =
  { kind: 'open'; stream: number; settings: LedgerSettings } | { kind: 'read'; stream: number };

export type ReceiverMessage =
  | { kind: 'listening'; port: number }
  | { kind: 'opened'; stream: number }
  | { kind: 'progress'; stream: number; received: number }
  | { kind: 'reading'; stream: number; reading: LedgerReading };
