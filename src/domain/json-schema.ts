import { Ajv, type SchemaObject, type ValidateFunction } from 'ajv';
import { Ajv2019 } from 'ajv/dist/2019.js';
import { Ajv2020 } from 'ajv/dist/2020.js';
import formats from 'ajv-formats';
import { LRUCache } from 'lru-cache';
import type { EventDraft } from './event.ts';

const MOST_REASONS = 10;
const LONGEST_REASON = 300;

const validators = new LRUCache<string, ValidateFunction>({ max: 1000, memoMethod: compile });

function compile(text: string): ValidateFunction {
  const schema = JSON.parse(text) as SchemaObject;
  // An asynchronous validator returns a promise, which would read as "valid".
  if (schema.$async) throw new Error('$async is not part of JSON Schema');
  const dialect = String(schema.$schema);
  const Dialect = dialect.includes('draft-07') ? Ajv : dialect.includes('2019-09') ? Ajv2019 : Ajv2020;
  // An instance each, so that two event types may use the same $id.
  const ajv = new Dialect({ strict: false, allErrors: true, logger: false, ownProperties: true });
  return formats.default(ajv).compile(schema);
}

/** Why `text` is not a usable JSON Schema, or null if it is. */
export function schemaProblem(text: string): string | null {
  try {
    validators.memo(text);
    return null;
  } catch (error) {
    return (error as Error).message;
  }
}

/** Why an event's data fails `schema`. A check that cannot run is a failure too. */
export function schemaFailures(
  schema: string | null | undefined,
  event: Pick<EventDraft, 'data' | 'replayOf'>,
): string[] {
  if (!schema) return [];
  try {
    const data = JSON.parse(event.data) as Record<string, unknown>;
    if (event.replayOf) delete data.replay_of;
    const check = validators.memo(schema);
    if (check(data)) return [];
    return (check.errors ?? []).slice(0, MOST_REASONS).map(({ instancePath, message, params }) => {
      const extra = 'additionalProperty' in params ? ` (${String(params.additionalProperty)})` : '';
      return `data${instancePath} ${message}${extra}`.slice(0, LONGEST_REASON).toWellFormed();
    });
  } catch (error) {
    return [`the schema could not be applied: ${(error as Error).message}`];
  }
}
