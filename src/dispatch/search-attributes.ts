import type { Client, Connection } from '@temporalio/client';
import { defineSearchAttributeKey, type SearchAttributePair } from '@temporalio/common';
import { SECOND } from '../domain/time.ts';
import type { Log } from '../support/log.ts';

const KEYWORD = 2; // temporal.api.enums.v1.IndexedValueType
const DEADLINE_MS = 5 * SECOND;

const KEYS = {
  endpointId: defineSearchAttributeKey('SteadyhookEndpoint', 'KEYWORD'),
  tenant: defineSearchAttributeKey('SteadyhookTenant', 'KEYWORD'),
  eventType: defineSearchAttributeKey('SteadyhookEventType', 'KEYWORD'),
};

export const SEARCH_ATTRIBUTE_NAMES = Object.values(KEYS).map(({ name }) => name);

export type Labels = Partial<Record<keyof typeof KEYS, string>>;

export function searchAttributes(labels: Labels): SearchAttributePair[] {
  return Object.entries(labels).map(([label, value]) => ({ key: KEYS[label as keyof Labels], value }));
}

/**
 * Registers the attributes that the namespace lacks. Temporal Cloud and locked-down clusters refuse this,
 * even where the attributes exist, so the warning is left to the first workflow that cannot be labelled.
 */
export async function registerSearchAttributes(client: Client, log: Log): Promise<void> {
  const { operatorService } = client.connection as Connection;
  const { namespace } = client.options;
  async function register(): Promise<void> {
    const { customAttributes } = await operatorService.listSearchAttributes({ namespace });
    const missing = SEARCH_ATTRIBUTE_NAMES.filter((name) => !(name in customAttributes));
    if (missing.length === 0) return;
    const added = Object.fromEntries(missing.map((name) => [name, KEYWORD]));
    await operatorService.addSearchAttributes({ namespace, searchAttributes: added });
  }
  await client
    .withDeadline(Date.now() + DEADLINE_MS, register)
    .catch((err: unknown) => log.debug({ err }, 'Search attributes could not be registered'));
}
