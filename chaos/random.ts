import { hash } from 'node:crypto';

export interface Random {
  /** From `least` up to, but not including, `most`. */
  between(least: number, most: number): number;
  chance(share: number): boolean;
  pick<Item>(items: readonly Item[]): Item;
  shuffle<Item>(items: readonly Item[]): Item[];
}

/** The same names give the same numbers, however the parts of a run happen to interleave. */
export function randomFor(...names: (string | number)[]): Random {
  let drawn = 0;
  const next = (): number => hash('sha256', `${names.join()} ${drawn++}`, 'buffer').readUInt32BE() / 2 ** 32;
  return {
    between: (least, most) => least + Math.floor(next() * (most - least)),
    chance: (share) => next() < share,
    pick: (items) => items[Math.floor(next() * items.length)]!,
    shuffle: (items) =>
      items
        .map((item) => ({ item, key: next() }))
        .sort((a, b) => a.key - b.key)
        .map(({ item }) => item),
  };
}
