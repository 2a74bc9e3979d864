import { ChevronLeft } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import { useEffect } from 'preact/hooks';

export type Tone = 'good' | 'warn' | 'bad' | 'info' | 'plain';

export interface Parent {
  children?: ComponentChildren;
}

interface PageHeadProps extends Parent {
  title: string;
  badges?: ComponentChildren;
  about?: ComponentChildren;
  back?: { label: string; href: string };
}

/** Its children are the page's actions. */
export function PageHead({ title, badges, about, back, children }: PageHeadProps): VNode {
  useEffect(() => void (document.title = `${title} · Steadyhook`), [title]);
  return (
    <header class="page-head">
      {back && (
        <a class="back" href={back.href}>
          <ChevronLeft /> {back.label}
        </a>
      )}
      <div class="row spread">
        <div>
          <div class="row">
            <h1>{title}</h1>
            {badges}
          </div>
          {about && <p class="muted">{about}</p>}
        </div>
        {children && <div class="row">{children}</div>}
      </div>
    </header>
  );
}

interface CardProps extends Parent {
  title?: string;
  actions?: ComponentChildren;
  /** For a table or a list, whose rows run from edge to edge. */
  flush?: boolean;
}

export function Card({ title, actions, flush, children }: CardProps): VNode {
  return (
    <section class="card" aria-label={title}>
      {title && (
        <header class="row spread">
          <h2>{title}</h2>
          {actions}
        </header>
      )}
      {flush ? children : <div class="body stack">{children}</div>}
    </section>
  );
}

export function Badge({ tone = 'plain', children }: Parent & { tone?: Tone }): VNode {
  return <span class={`badge ${tone}`}>{children}</span>;
}

/** A row of a `<dl class="facts">`, left out when there is nothing to say. */
export function Fact({ name, children }: Parent & { name: string }): VNode | null {
  if (!children) return null;
  return (
    <>
      <dt>{name}</dt>
      <dd>{children}</dd>
    </>
  );
}
