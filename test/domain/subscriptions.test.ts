import { expect, test } from '@jest/globals';
import { subscriptionsTo } from '../../src/domain/routing.ts';
import { fc, forAll } from './property.ts';

const type = fc.string({ unit: fc.constantFrom('a', 'b', '.'), minLength: 1, maxLength: 4 });

test('a name takes that type alone', () =>
  forAll(type, type, (published, name) => {
    expect(subscriptionsTo(published).includes(name)).toBe(published === name);
  }));

test('a prefix takes the types under it, at any depth, and * takes all', () =>
  forAll(type, type, type, (published, prefix, rest) => {
    expect(subscriptionsTo(published).includes(`${prefix}.*`)).toBe(published.startsWith(`${prefix}.`));
    expect(subscriptionsTo(`${prefix}.${rest}`)).toEqual(expect.arrayContaining(['*', `${prefix}.*`]));
  }));
