import { randomKey } from './random-key.ts';

/** The text of a JSON object, which is sent as it is. Make one with `rawJson`. */
export class RawJson {
  constructor(
    readonly text: string,
    /** The text as JavaScript reads it, with large numbers rounded. */
    readonly value: Record<string, unknown>,
  ) {}

  /** Adds the members that are missing or null, and leaves the rest of the text as it is. */
  withDefaults(defaults: Record<string, unknown>): RawJson {
    const added = Object.fromEntries(
      Object.entries(defaults).filter(([name]) => (this.value[name] ?? null) === null),
    );
    const members = JSON.stringify(added).slice(1);
    if (members === '}') return this;
    // They go last, because the last of two members with one name wins.
    const comma = Object.keys(this.value).length > 0 ? ',' : '';
    return new RawJson(this.text.trimEnd().slice(0, -1) + comma + members, { ...this.value, ...added });
  }
}

/**
 * Marks JSON text to be sent byte for byte, as an event's `data` or as a whole event of a batch.
 * Throws a SyntaxError unless it is exactly one object, so it cannot add fields to the request around it.
 */
export function rawJson(text: string): RawJson {
  const value: unknown = JSON.parse(text);
  if (typeof value !== 'object' || value === null || Array.isArray(value))
    throw new SyntaxError('Expected a JSON object, in { }');
  return new RawJson(text, value as Record<string, unknown>);
}

/** `JSON.stringify`, with each RawJson's own text in its place. */
export function toJson(body: object): string {
  const mark = randomKey();
  const texts: string[] = [];
  const marked = JSON.stringify(body, (_, value: unknown) => {
    if (!(value instanceof RawJson)) return value;
    texts.push(value.text);
    return mark;
  });
  return marked.replaceAll(`"${mark}"`, () => texts.shift() as string);
}
