import type { VNode } from 'preact';
import type { Endpoint } from '../../client/index.ts';
import { useEndpoint } from '../api.ts';
import { href } from '../location.ts';

export const nameOf = ({ description, url }: Endpoint): string => description || new URL(url).host;

/** Deliveries and notifications carry only the id. */
export function EndpointName({ id }: { id: string }): VNode {
  const { data, isError } = useEndpoint(id);
  return <>{data ? nameOf(data) : isError ? id : '…'}</>;
}

export function EndpointLink({ id }: { id: string }): VNode {
  return (
    <a href={href(`/endpoints/${id}`)}>
      <EndpointName id={id} />
    </a>
  );
}
