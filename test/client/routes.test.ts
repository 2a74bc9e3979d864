import { expect, test } from '@jest/globals';
import { routes } from '../../src/api/routes/index.ts';
import { OPERATIONS } from '../../src/client/operations.ts';

test('the client has every route, with its method, path and query parameters', () => {
  // A second path to the same handler needs no second method.
  const distinct = Object.entries(routes).filter(([name]) => !name.endsWith('Alias'));
  const served = distinct.map(([name, { method, path, query = {}, takes }]) => [
    name,
    {
      method,
      path,
      query: method === 'GET' || method === 'DELETE' ? [] : Object.keys(query),
      paged: 'cursor' in query,
      upload: takes === 'file',
    },
  ]);
  const known = Object.entries(OPERATIONS).map(
    ([name, { method, path, query = [], paged = false, file }]) => [
      name,
      { method, path, query, paged, upload: file === 'upload' },
    ],
  );
  expect(Object.fromEntries(known)).toEqual(Object.fromEntries(served));
});
