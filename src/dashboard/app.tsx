import { Compass } from 'lucide-preact';
import type { VNode } from 'preact';
import { STEADY, useApi } from './api.ts';
import { Card } from './components/layout.tsx';
import { Empty, Loaded } from './components/states.tsx';
import { DeliveriesPage } from './deliveries/deliveries-page.tsx';
import { DeliveryPage } from './deliveries/delivery-page.tsx';
import { EditEndpointPage, NewEndpointPage } from './endpoints/endpoint-form.tsx';
import { EndpointPage } from './endpoints/endpoint-page.tsx';
import { EndpointsPage } from './endpoints/endpoints-page.tsx';
import { href, place } from './location.ts';
import { OverviewPage } from './overview/overview-page.tsx';
import { api, isOperator, me, refusal, session } from './session.ts';
import { Shell } from './shell.tsx';
import { LinkExpired, SignIn } from './sign-in.tsx';
import { TenantsPage } from './tenants/tenants-page.tsx';

function pageAt(path: string): VNode {
  const id = /\/([a-z]{3}_\w+)/.exec(path)?.[1] ?? '';
  const pages: Record<string, VNode | false> = {
    '/': <OverviewPage />,
    '/endpoints': <EndpointsPage />,
    '/endpoints/new': <NewEndpointPage />,
    '/endpoints/:id': <EndpointPage id={id} />,
    '/endpoints/:id/edit': <EditEndpointPage id={id} />,
    '/deliveries': <DeliveriesPage />,
    '/deliveries/:id': <DeliveryPage id={id} />,
    '/tenants': isOperator() && <TenantsPage />,
  };
  return pages[id ? path.replace(id, ':id') : path] || <NotFound />;
}

function NotFound(): VNode {
  return (
    <Card>
      <Empty icon={Compass} title="There is no such page">
        Check the address, or go to the <a href={href('/')}>overview</a>.
      </Empty>
    </Card>
  );
}

/** Asked again and again, so that an expired key is noticed on a page that reads nothing else. */
async function identify(): Promise<unknown> {
  const found = await api().getMe();
  return (me.value ??= found);
}

function SignedIn(): VNode {
  const identity = useApi(['me'], identify, STEADY);
  return <Loaded query={identity}>{() => <Shell>{pageAt(place.value.path)}</Shell>}</Loaded>;
}

export function App(): VNode {
  if (session.value && !refusal.value) return <SignedIn />;
  return session.value?.fromLink ? <LinkExpired /> : <SignIn />;
}
