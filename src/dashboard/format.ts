import { DAY, HOUR, MINUTE, SECOND } from '../domain/time.ts';

export const NOTHING = '–';

const UNITS: [string, number][] = [
  ['d', DAY],
  ['h', HOUR],
  ['min', MINUTE],
];

export const count = (value: number): string => value.toLocaleString('en');

export const counted = (value: number, one: string, many = `${one}s`): string =>
  `${count(value)} ${value === 1 ? one : many}`;

/** Rounded down, so that 100% means that nothing failed. */
export const percent = (share: number | null): string =>
  share === null ? NOTHING : `${Math.floor(share * 1000) / 10}%`;

/** In the largest unit that fits, as in "240 ms" or "2.5 h". */
export function duration(ms: number | null): string {
  if (ms === null) return NOTHING;
  if (ms < SECOND) return `${Math.round(ms)} ms`;
  const [unit, size] = UNITS.find(([, unitMs]) => ms >= unitMs) ?? ['s', SECOND];
  return `${Number((ms / size).toFixed(1))} ${unit}`;
}

export function fromNow(time: string, now: number): string {
  const ahead = Date.parse(time) - now;
  const distance = Math.abs(ahead);
  if (distance < 5 * SECOND) return ahead > SECOND ? 'in a moment' : 'just now';
  const size = UNITS.find(([, unitMs]) => distance >= unitMs)?.[1] ?? SECOND;
  const words = duration(Math.round(distance / size) * size);
  return ahead > 0 ? `in ${words}` : `${words} ago`;
}

export const dateAndTime = (time: string): string =>
  new Date(time).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'medium' });

/** A time as a `datetime-local` control holds it. */
export function toLocalInput(time: string | number | undefined): string {
  const date = new Date(time ?? NaN);
  if (Number.isNaN(date.getTime())) return '';
  return new Date(date.getTime() - date.getTimezoneOffset() * MINUTE).toISOString().slice(0, 16);
}

export const fromLocalInput = (value: string): string | undefined => new Date(value).toJSON() ?? undefined;

/** The items of a list that was typed with commas or spaces. */
export const items = (text: string): string[] => text.split(/[\s,]+/).filter(Boolean);
