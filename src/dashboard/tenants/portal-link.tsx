import { ExternalLink, Link } from 'lucide-preact';
import type { VNode } from 'preact';
import type { Output } from '../../client/index.ts';
import { SYSTEM_TENANT } from '../../domain/tenant.ts';
import { Copyable } from '../components/copy.tsx';
import { CloseButton, Dialog, openDialog } from '../components/dialog.tsx';
import { Form, Input, Select, type Values } from '../components/form.tsx';
import { dateAndTime } from '../format.ts';
import { api } from '../session.ts';

const LIFETIMES: [string, string][] = [
  ['3600', '1 hour'],
  ['86400', '1 day'],
  ['604800', '7 days'],
];

function LinkDialog({ url, expires_at }: Output<'createPortalLink'>): VNode {
  return (
    <Dialog title="The link is ready">
      <p class="muted">Treat it as a password. It works until {dateAndTime(expires_at)}.</p>
      <Copyable name="the link" text={url} />
      <div class="row end">
        <CloseButton />
        <a class="button primary" href={url} target="_blank" rel="noreferrer">
          Open <ExternalLink />
        </a>
      </div>
    </Dialog>
  );
}

async function create({ tenant, expires_in_seconds }: Values): Promise<void> {
  const link = await api().createPortalLink({ tenant, expires_in_seconds: Number(expires_in_seconds) });
  openDialog(<LinkDialog {...link} />);
}

export function PortalLinkButton({ tenant }: { tenant?: string }): VNode | null {
  if (tenant === SYSTEM_TENANT) return null;
  const dialog = (
    <Dialog title="Make a portal link">
      <p class="muted">
        Whoever has the link can see and change this tenant's endpoints and deliveries, and no others.
      </p>
      <Form submit="Make link" onSubmit={create} cancel={<CloseButton />}>
        <Input label="Tenant" name="tenant" defaultValue={tenant} required />
        <Select label="Works for" name="expires_in_seconds" options={LIFETIMES} />
      </Form>
    </Dialog>
  );
  return (
    <button onClick={() => openDialog(dialog)}>
      <Link /> Portal link
    </button>
  );
}
