import type { VNode } from 'preact';
import { href, place } from '../location.ts';

export function Pager({ next }: { next?: string | null }): VNode | null {
  const { path, query } = place.value;
  if (!next && !query.cursor) return null;
  return (
    <footer class="row end">
      {query.cursor && (
        <a class="button" href={href(path, { ...query, cursor: null })}>
          First page
        </a>
      )}
      {next && (
        <a class="button" href={href(path, { ...query, cursor: next })}>
          Next page
        </a>
      )}
    </footer>
  );
}
