import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { useApi } from '../api.ts';
import { chosenTenant, go, place } from '../location.ts';
import { api } from '../session.ts';

/** One endpoint or delivery belongs to the last tenant, so the choice leads to its list. */
function choose(name: string): void {
  const { path, query } = place.value;
  const tenant = name.trim();
  if (tenant === (chosenTenant() ?? '')) return;
  go(`/${path.split('/')[1]}`, { ...query, tenant, cursor: null, endpoint_id: null });
}

export function TenantPicker(): VNode {
  const chosen = chosenTenant() ?? '';
  const [prefix, setPrefix] = useState(chosen);
  useEffect(() => setPrefix(chosen), [chosen]);
  const { data } = useApi(['tenant names', prefix], () => api().listTenants({ prefix, limit: 20 }), false);
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        choose(prefix);
      }}
    >
      <input
        type="search"
        aria-label="Show tenant"
        placeholder="All tenants"
        list="tenant-names"
        value={prefix}
        onInput={({ currentTarget: { value } }) => {
          setPrefix(value);
          if (value === '') choose(value);
        }}
        onChange={(event) => choose(event.currentTarget.value)}
      />
      <datalist id="tenant-names">
        {data?.data.map(({ tenant }) => (
          <option key={tenant} value={tenant} />
        ))}
      </datalist>
    </form>
  );
}
