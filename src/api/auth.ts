import type { Context } from 'koa';
import { invalid, Problem } from '../domain/problem.ts';
import type { Scope } from '../domain/tenant.ts';
import { readPortalToken, sameKey } from './portal-token.ts';
import type { Services } from './services.ts';

export interface Caller {
  kind: 'admin' | 'publish' | 'tenant' | 'anonymous';
  tenant: string | null;
  expiresAt: Date | null;
}

/** Who may use a route besides the admin. */
export type Access = 'admin' | 'publish' | 'tenant' | 'any_key' | 'open';

async function holderOf(key: string, services: Services): Promise<Caller> {
  if (sameKey(key, services.adminKey)) return { kind: 'admin', tenant: null, expiresAt: null };
  const grant = readPortalToken(services, key);
  if (grant) return { kind: 'tenant', ...grant };
  const stored = await services.store.apiKeys.find(key);
  if (!stored) throw new Problem('UNAUTHORIZED', 'This API key is not known. It may have been deleted.');
  return { kind: stored.scope, tenant: stored.tenant, expiresAt: stored.expiresAt };
}

async function identify(http: Context, services: Services): Promise<Caller> {
  const key = (/^Bearer\s+(.+)$/i.exec(http.get('authorization'))?.[1] ?? http.get('x-api-key')).trim();
  if (key === '')
    throw new Problem('UNAUTHORIZED', 'Send an API key as "Authorization: Bearer KEY" or "X-API-Key: KEY".');
  const caller = await holderOf(key, services);
  if (caller.expiresAt && caller.expiresAt <= new Date())
    throw new Problem('UNAUTHORIZED', 'This API key has expired. Ask for a new one.');
  return caller;
}

export async function authorize(http: Context, services: Services, access: Access): Promise<Caller> {
  if (access === 'open') return { kind: 'anonymous', tenant: null, expiresAt: null };
  const caller = await identify(http, services);
  if (caller.kind === 'admin' || caller.kind === access || access === 'any_key') return caller;
  const needed = access === 'admin' ? 'the admin key' : `the admin key or a ${access} key`;
  throw new Problem('FORBIDDEN', `This is a ${caller.kind} key, and the route needs ${needed}.`);
}

/** A call may name its tenant in several places, as long as they agree. */
export function narrowScope(scope: Scope, named: string | undefined, field = 'tenant'): Scope {
  if (scope !== null && named !== undefined && named !== scope) {
    throw invalid(
      field,
      `conflicts with the tenant ${JSON.stringify(scope)} of the key or of the rest of the call`,
    );
  }
  return named ?? scope;
}

const TENANT_SENDS_A_MINUTE = 600;

/** Pings, tests and replays cost a request each, so one tenant's key may not make them without end. */
export async function spendQuota({ store }: Services, { kind, tenant }: Caller): Promise<void> {
  if (kind !== 'tenant' || tenant === null) return;
  const { calls, expiresAt } = await store.quotas.count(tenant);
  if (calls <= TENANT_SENDS_A_MINUTE) return;
  const retryAfterSeconds = Math.max(1, Math.ceil((expiresAt.getTime() - Date.now()) / 1000));
  const detail = `Pings, tests and replays share ${TENANT_SENDS_A_MINUTE} calls a minute. Try again in ${retryAfterSeconds} s.`;
  throw new Problem('RATE_LIMITED', detail, { retryAfterSeconds });
}
