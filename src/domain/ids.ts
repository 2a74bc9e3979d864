import { v7 } from 'uuid';

export type IdPrefix = 'evt' | 'whk' | 'dlv' | 'att' | 'key' | 'ntf' | 'ety' | 'rec' | 'own';

const TIME_DIGITS = 12;

/** Ids sort by age, so one index gives newest-first lists, cursors and time ranges. */
export function newId(prefix: IdPrefix): string {
  return `${prefix}_${v7().replaceAll('-', '')}`;
}

/** Sorts after every id made before `time` and before all the others. */
export function idBoundary(prefix: IdPrefix, time: number): string {
  return `${prefix}_${Math.max(0, Math.ceil(time)).toString(16).padStart(TIME_DIGITS, '0')}`;
}

export function createdAt(id: string): Date {
  const start = id.indexOf('_') + 1;
  return new Date(Number.parseInt(id.slice(start, start + TIME_DIGITS), 16));
}
