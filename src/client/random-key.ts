/** `crypto.randomUUID` would do, but a page that is served over plain HTTP does not have it. */
export function randomKey(): string {
  const words = crypto.getRandomValues(new Uint32Array(4));
  return Array.from(words, (word) => word.toString(16).padStart(8, '0')).join('');
}
