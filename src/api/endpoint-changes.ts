import type { Endpoint } from '../domain/endpoint.ts';
import type { SettingsUpdate } from '../store/endpoints.ts';
import { cleanOnce } from '../upkeep/cleaner.ts';
import { findEndpoint } from './lookups.ts';
import type { Call } from './route.ts';
import type { Services } from './services.ts';

/** Reads, changes and saves; and starts again if another call saved first, so neither change is lost. */
export async function updateSettings(
  call: Call,
  change: (endpoint: Endpoint) => Promise<SettingsUpdate>,
): Promise<void> {
  for (;;) {
    const endpoint = await findEndpoint(call);
    if (await call.services.store.endpoints.saveSettings(endpoint, await change(endpoint))) return;
  }
}

/** Enough batches to finish a small endpoint's cleanup, and few enough to answer at once for a huge one. */
const INLINE_BATCHES = 3;

/** Follows a change of status. When it resolves, every worker goes by the new one. */
export async function afterStatusChange({ store, news }: Services, id: string): Promise<void> {
  const outwaited = store.endpoints.cache.outwait();
  const [endpoint] = await store.endpoints.outlines([id]);
  for (
    let batches = 0;
    endpoint && batches < INLINE_BATCHES && (await cleanOnce(store, endpoint));
    batches++
  );
  await outwaited;
  store.endpoints.cache.forget(id);
  news.emit('endpointChanged');
  news.emit('waiting');
}
