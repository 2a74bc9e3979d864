import { LogOut } from 'lucide-preact';
import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { STEADY, unreachable, useApi } from './api.ts';
import { Action } from './components/action.tsx';
import { Brand } from './components/brand.tsx';
import { closeDialog, OpenDialog } from './components/dialog.tsx';
import type { Parent } from './components/layout.tsx';
import { Notice } from './components/states.tsx';
import { Relative } from './components/time.tsx';
import { Toast } from './components/toast.tsx';
import { href, place } from './location.ts';
import { api, changeSession, isOperator, me } from './session.ts';
import { TenantPicker } from './tenants/tenant-picker.tsx';

function Tab({ path, children }: Parent & { path: string }): VNode {
  const current = `/${place.value.path.split('/')[1]}` === path;
  return (
    <a href={href(path)} aria-current={current ? 'page' : undefined}>
      {children}
    </a>
  );
}

function SendingOffNotice(): VNode | null {
  const { data } = useApi(['switch'], () => api().getDeliverySwitch(), STEADY);
  if (data?.enabled !== false) return null;
  const switchOn = <Action run={() => api().setDeliverySwitch({ enabled: true })}>Switch on</Action>;
  return (
    <Notice tone="warn" title="Sending is switched off for every tenant." action={switchOn}>
      Events are accepted, and wait.
    </Notice>
  );
}

export function Shell({ children }: Parent): VNode {
  const { path, query } = place.value;
  const main = useRef<HTMLElement>(null);
  // As a page load would: start at the top, with the keyboard at the content.
  useEffect(() => {
    closeDialog();
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [path, query.cursor]);

  return (
    <>
      <header class="top">
        <div>
          <Brand />
          <nav aria-label="Pages">
            <Tab path="/">Overview</Tab>
            <Tab path="/endpoints">Endpoints</Tab>
            <Tab path="/deliveries">Deliveries</Tab>
            {isOperator() && <Tab path="/tenants">Tenants</Tab>}
          </nav>
          <div class="account">
            {me.value?.expires_at && (
              <small class="muted wide-only">
                Access ends <Relative time={me.value.expires_at} /> ·
              </small>
            )}
            {isOperator() ? <TenantPicker /> : <strong class="clipped">{me.value?.tenant}</strong>}
            <button
              class="quiet"
              aria-label="Sign out"
              title="Sign out"
              onClick={() => changeSession(null, '#/')}
            >
              <LogOut />
            </button>
          </div>
        </div>
      </header>
      <main ref={main} tabIndex={-1} key={path}>
        {unreachable.value && (
          <Notice tone="warn" title="The server is not answering.">
            What you see may be out of date. This page keeps trying.
          </Notice>
        )}
        {isOperator() && <SendingOffNotice />}
        {children}
      </main>
      <OpenDialog />
      <Toast />
    </>
  );
}
