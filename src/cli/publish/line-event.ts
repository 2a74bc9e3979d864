import { rawJson, type RawJson } from '../../client/index.ts';
import { withRawData } from '../../domain/envelope.ts';
import { LIMITS, MIB } from '../../domain/limits.ts';
import { Failure } from '../failure.ts';
import type { Line } from './lines.ts';

export interface LineFormat {
  /** With a type, each line is an event's `data`. Without one, it is a whole event. */
  type?: string;
  /** Fields for the events that do not have their own. */
  defaults: Record<string, unknown>;
  /** Line N gets the idempotency key `KEY:N`, so that a second run of the file duplicates nothing. */
  key: string;
}

/** Null for a blank line. */
export type Reading = { event: RawJson; bytes: number } | { problem: string } | null;

const TOO_LARGE = {
  problem: `the event is over the limit of ${LIMITS.eventBytes / MIB} MiB; send large content as an attachment`,
};

const utf8 = new TextDecoder('utf-8', { fatal: true });

function decode(bytes: Buffer): string | undefined {
  try {
    return utf8.decode(bytes).trim();
  } catch {
    return undefined;
  }
}

/** Turns lines into events, one after another, without rewriting their JSON. */
export function lineReader({ type, defaults, key }: LineFormat): (line: Line) => Reading {
  let first = true;
  return ({ number, bytes }) => {
    if (!bytes) return TOO_LARGE;
    const text = decode(bytes);
    if (text === '') return null;
    // In a file of another kind, an inner line could pass for an event.
    if (first && (text === undefined || /^\[|^\{$/.test(text))) {
      throw new Failure(
        text === undefined
          ? `Line ${number} is not UTF-8. Save the file as UTF-8.`
          : `Line ${number} starts a JSON array or an indented object. Put each event on a line of its own.`,
      );
    }
    first = false;
    if (text === undefined) return { problem: 'not UTF-8; save the file as UTF-8' };
    try {
      const own = rawJson(text);
      const whole = type === undefined ? own : rawJson(withRawData({ type }, text));
      const event = whole.withDefaults({ ...defaults, idempotency_key: `${key}:${number}` });
      const size = Buffer.byteLength(event.text);
      return size > LIMITS.eventBytes ? TOO_LARGE : { event, bytes: size };
    } catch (error) {
      if (text.includes('\r')) return { problem: 'holds a bare carriage return; end lines with LF or CRLF' };
      return { problem: `not one JSON object (${(error as SyntaxError).message})` };
    }
  };
}
