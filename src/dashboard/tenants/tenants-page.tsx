import { Users } from 'lucide-preact';
import type { VNode } from 'preact';
import { STEADY, useApi } from '../api.ts';
import { Badge, Card, PageHead } from '../components/layout.tsx';
import { Pager } from '../components/pager.tsx';
import { Empty, Loaded } from '../components/states.tsx';
import { counted } from '../format.ts';
import { chosenTenant, href, place } from '../location.ts';
import { api } from '../session.ts';
import { PortalLinkButton } from './portal-link.tsx';

export function TenantsPage(): VNode {
  const input = { prefix: chosenTenant(), cursor: place.value.query.cursor };
  const tenants = useApi(['tenants', input], () => api().listTenants(input), STEADY);
  return (
    <>
      <PageHead
        title="Tenants"
        about="Your customers. A portal link shows one of them these pages, with only their own data."
      >
        <PortalLinkButton />
      </PageHead>
      <Card flush>
        <Loaded query={tenants}>
          {({ data, next_cursor }) =>
            data.length === 0 ? (
              <Empty icon={Users} title="No tenants to show">
                A tenant appears here once it has an endpoint. Add one, or send a customer a portal link to
                add their own.
              </Empty>
            ) : (
              <>
                <table>
                  <thead>
                    <tr>
                      <th>Tenant</th>
                      <th>Endpoints</th>
                      <th>Portal</th>
                    </tr>
                  </thead>
                  <tbody>
                    {data.map(({ tenant, endpoints, paused_endpoints }) => (
                      <tr key={tenant}>
                        <td>
                          <a class="row-link" href={href('/', { tenant })}>
                            {tenant}
                          </a>
                        </td>
                        <td>
                          {counted(endpoints, 'endpoint')}{' '}
                          {paused_endpoints > 0 && <Badge tone="warn">{paused_endpoints} paused</Badge>}
                        </td>
                        <td class="wide-only">
                          <PortalLinkButton tenant={tenant} />
                        </td>
                      </tr>
                    ))}
                  </tbody>
                </table>
                <Pager next={next_cursor} />
              </>
            )
          }
        </Loaded>
      </Card>
    </>
  );
}
