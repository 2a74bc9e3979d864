import type { UseQueryResult } from '@tanstack/preact-query';
import { CircleAlert, CircleCheck, Info, TriangleAlert, type LucideIcon } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import { explain } from '../api.ts';
import type { Parent, Tone } from './layout.tsx';

const ICONS = { good: CircleCheck, warn: TriangleAlert, bad: CircleAlert, info: Info, plain: Info };

interface MessageProps extends Parent {
  title?: string;
  action?: ComponentChildren;
}

export function Notice({ tone, title, action, children }: MessageProps & { tone: Tone }): VNode {
  const Icon = ICONS[tone];
  return (
    <div class={`notice ${tone}`} role={tone === 'bad' ? 'alert' : 'status'}>
      <Icon />
      <div class="words">
        {title && <strong>{title} </strong>}
        {children}
      </div>
      {action}
    </div>
  );
}

export function Empty({ icon: Icon, title, action, children }: MessageProps & { icon: LucideIcon }): VNode {
  return (
    <div class="empty">
      <Icon />
      <h3>{title}</h3>
      <p class="muted">{children}</p>
      {action}
    </div>
  );
}

interface LoadedProps<Data> {
  query: UseQueryResult<Data>;
  children: (data: Data) => ComponentChildren;
}

/** What has loaded stays on show when a refresh fails; the shell says that it is stale. */
export function Loaded<Data>({ query, children }: LoadedProps<Data>): VNode {
  if (query.data !== undefined) return <>{children(query.data)}</>;
  if (!query.error) return <p class="loading">Loading…</p>;
  const retry = <button onClick={() => void query.refetch()}>Try again</button>;
  return (
    <Empty icon={CircleAlert} title="This could not be loaded" action={retry}>
      {explain(query.error)}
    </Empty>
  );
}
