import {
  MutationCache,
  QueryCache,
  QueryClient,
  useQuery,
  type UseQueryResult,
} from '@tanstack/preact-query';
import { signal } from '@preact/signals';
import { ApiError, ConnectionError, type Endpoint, type ErrorCode } from '../client/index.ts';
import { MINUTE, SECOND } from '../domain/time.ts';
import { api, refusal, session } from './session.ts';

/** How often a page asks again, in milliseconds. Nothing is asked while its tab is hidden. */
export const LIVE = 2 * SECOND;
export const STEADY = 10 * SECOND;

/** Set while the server is not answering, when what is on show may be old. */
export const unreachable = signal(false);

function noteFailure(error: Error): void {
  const status = error instanceof ApiError ? error.status : 0;
  if (status === 401 && session.value) refusal.value = error.message;
  if (status >= 500 || error instanceof ConnectionError) unreachable.value = true;
}

export const queries: QueryClient = new QueryClient({
  // The browser's idea of being offline says nothing about a server on localhost.
  defaultOptions: { queries: { retry: false, networkMode: 'always' }, mutations: { networkMode: 'always' } },
  queryCache: new QueryCache({ onError: noteFailure, onSuccess: () => void (unreachable.value = false) }),
  mutationCache: new MutationCache({ onSuccess: () => void queries.invalidateQueries() }),
});

/** Reads from the API and keeps the answer fresh. `key` must hold everything that `read` depends on. */
export function useApi<Data>(
  key: unknown[],
  read: () => Promise<Data>,
  every: number | false,
): UseQueryResult<Data> {
  const isRefused = (error: Error | null): boolean => error instanceof ApiError && error.status < 429;
  return useQuery({
    queryKey: key,
    queryFn: read,
    refetchInterval: ({ state }) => !isRefused(state.error) && every,
    refetchOnWindowFocus: every !== false,
    staleTime: every === false ? MINUTE : 0,
  });
}

export const useEndpoint = (id: string, every: number | false = false): UseQueryResult<Endpoint> =>
  useApi(['endpoint', id], () => api().getEndpoint(id), every);

/** For these the API names a route as the fix, and here the fix is a button. */
const PLAIN_WORDS: Partial<Record<ErrorCode, string>> = {
  ENDPOINT_PAUSED: 'The endpoint is paused. Resume it first.',
  ENDPOINT_DISABLED: 'The endpoint is disabled. Enable it first.',
  WEBHOOKS_DISABLED: 'The operator has switched sending off for now.',
};

export function explain(error: Error): string {
  if (error instanceof ConnectionError)
    return 'The server did not answer. Check your connection and try again.';
  return (error instanceof ApiError && PLAIN_WORDS[error.code]) || error.message;
}

export const fieldAtFault = (error: Error | null): string | undefined =>
  error instanceof ApiError ? error.field : undefined;
