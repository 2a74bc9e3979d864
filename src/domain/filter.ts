import { LRUCache } from 'lru-cache';
import sift from 'sift';

const COMPARISONS = ['$gt', '$gte', '$lt', '$lte'];
const OPERATORS = ['$eq', '$ne', ...COMPARISONS, '$in', '$exists', '$and', '$or'];
const DEEPEST = 16;
export const LONGEST_FILTER = 8192;

const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);
const isOperator = (key: string): boolean => key.startsWith('$');
const firstOf = (problems: (string | null)[]): string | null =>
  problems.find((problem) => problem !== null) ?? null;

function misplaced(operator: string): string {
  const known = OPERATORS.includes(operator);
  return known
    ? `${operator} cannot stand there`
    : `${operator} is not supported; use ${OPERATORS.join(', ')}`;
}

/** A value to compare with holds no operators. The evaluator would read meaning into some other names too. */
function valueProblem(value: unknown, depth: number): string | null {
  if (depth > DEEPEST) return `it is nested more than ${DEEPEST} levels deep`;
  if (typeof value !== 'object' || value === null) return null;
  return firstOf(
    Object.entries(value).map(([key, inner]) => nameProblem(key) ?? valueProblem(inner, depth + 1)),
  );
}

function nameProblem(name: string): string | null {
  if (isOperator(name)) return misplaced(name);
  const special = name.split('.').find((step) => step in Object.prototype || step === 'toJSON');
  return special === undefined ? null : `a field named ${special} cannot be filtered on`;
}

function conditionProblem(condition: unknown, depth: number): string | null {
  if (!isObject(condition) || !Object.keys(condition).some(isOperator)) return valueProblem(condition, depth);
  return firstOf(
    Object.entries(condition).map(([operator, operand]) => {
      if (!isOperator(operator))
        return `"${operator}" stands beside operators; write a path such as "order.${operator}"`;
      if (!OPERATORS.includes(operator) || operator === '$and' || operator === '$or')
        return misplaced(operator);
      if (operator === '$in' && !Array.isArray(operand)) return '$in takes a list';
      if (operator === '$exists' && typeof operand !== 'boolean') return '$exists takes true or false';
      const ordered = typeof operand === 'number' || typeof operand === 'string';
      if (COMPARISONS.includes(operator) && !ordered) return `${operator} takes a number or a string`;
      return valueProblem(operand, depth + 1);
    }),
  );
}

/** Why a content filter is refused, or null. Only a filter that passes here is ever evaluated. */
export function filterProblem(filter: unknown, depth: number = 0): string | null {
  if (!isObject(filter)) return 'a filter is an object such as {"amount": {"$gte": 100}}';
  if (depth > DEEPEST) return valueProblem(filter, depth);
  return firstOf(
    Object.entries(filter).map(([key, value]) => {
      if (key !== '$and' && key !== '$or') return nameProblem(key) ?? conditionProblem(value, depth + 1);
      if (!Array.isArray(value) || value.length === 0) return `${key} takes a list of one or more filters`;
      return firstOf(value.map((inner) => filterProblem(inner, depth + 1)));
    }),
  );
}

const testers = new LRUCache<string, (data: unknown) => boolean>({
  max: 10_000,
  memoMethod: (filter) => sift.default(JSON.parse(filter) as Record<string, unknown>),
});

/** `filter` is JSON text. */
export function matchesFilter(filter: string, data: unknown): boolean {
  try {
    return testers.memo(filter)(data);
  } catch {
    // A path can lead into a string's own methods, where reading may throw. No data is there.
    return false;
  }
}
