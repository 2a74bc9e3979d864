/** Writes together whatever gathered while the last write was in flight. A call resolves once its items are written. */
export function groupCommit<Item>(
  write: (items: Item[]) => Promise<unknown>,
): (items: Item[]) => Promise<unknown> {
  let last: Promise<unknown> = Promise.resolve();
  let gathering: Item[] | undefined;
  return (items) => {
    if (!gathering) {
      const group: Item[] = (gathering = []);
      const flush = (): Promise<unknown> => {
        gathering = undefined;
        return write(group);
      };
      last = last.then(flush, flush);
    }
    gathering.push(...items);
    return last;
  };
}
