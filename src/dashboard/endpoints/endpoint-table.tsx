import type { VNode } from 'preact';
import type { Endpoint } from '../../client/index.ts';
import { Badge } from '../components/layout.tsx';
import { Relative } from '../components/time.tsx';
import { count } from '../format.ts';
import { chosenTenant, href } from '../location.ts';
import { isOperator } from '../session.ts';
import { nameOf } from './endpoint-name.tsx';

export function EndpointBadges({ endpoint }: { endpoint: Endpoint }): VNode {
  const { status, consecutive_failures, livemode } = endpoint;
  return (
    <span>
      {status === 'active' &&
        (consecutive_failures > 0 ? <Badge tone="bad">Failing</Badge> : <Badge tone="good">Active</Badge>)}
      {status === 'paused' && <Badge tone="warn">Paused</Badge>}
      {status === 'disabled' && <Badge>Disabled</Badge>} {!livemode && <Badge tone="info">Sandbox</Badge>}
    </span>
  );
}

export const subscriptions = ({ subscribed_events }: Endpoint): string =>
  subscribed_events.includes('*') ? 'All events' : subscribed_events.join(', ') || 'None';

export function EndpointTable({ endpoints }: { endpoints: Endpoint[] }): VNode {
  const showsTenant = isOperator() && !chosenTenant();
  return (
    <table>
      <thead>
        <tr>
          <th class="long">Endpoint</th>
          <th>Status</th>
          {showsTenant && <th>Tenant</th>}
          <th>Events</th>
        </tr>
      </thead>
      <tbody>
        {endpoints.map((endpoint) => (
          <tr key={endpoint.id}>
            <td>
              <a class="row-link clipped" href={href(`/endpoints/${endpoint.id}`)}>
                {nameOf(endpoint)}
              </a>
              <small class="muted clipped">{endpoint.url}</small>
            </td>
            <td>
              <EndpointBadges endpoint={endpoint} />
              <small class="muted clipped">
                {endpoint.paused_at ? (
                  <Relative time={endpoint.paused_at} />
                ) : (
                  endpoint.consecutive_failures > 0 && `${count(endpoint.consecutive_failures)} in a row`
                )}
              </small>
            </td>
            {showsTenant && <td class="wide-only clips">{endpoint.tenant}</td>}
            <td class="wide-only clips muted">{subscriptions(endpoint)}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
