import type { Context } from 'koa';
import { validate } from '../domain/validation.ts';
import { label } from './fields.ts';

export function idempotencyHeader(http: Context): string | undefined {
  const key = http.get('idempotency-key');
  return key === '' ? undefined : validate(label, key, 'Idempotency-Key');
}

/** The same text for the same JSON value. Some clients write a map's members in a new order each time. */
export function canonicalJson(body: object): string {
  return JSON.stringify(body, (_, value: unknown) =>
    typeof value === 'object' && value !== null && !Array.isArray(value)
      ? Object.fromEntries(Object.entries(value).toSorted(([a], [b]) => (a < b ? -1 : 1)))
      : value,
  );
}
