import type { Client, Connection } from '@temporalio/client';
import { defineSearchAttributeKey, type SearchAttributePair } from '@temporalio/common';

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

/** Registers the attributes that the namespace lacks. Temporal Cloud and locked-down clusters refuse this. */
export async function registerSearchAttributes(client: Client): Promise<void> {
  const { operatorService } = client.connection as Connection;
  const { namespace } = client.options;
  const { customAttributes } = await operatorService.listSearchAttributes({ namespace });
  const KEYWORD = 2;
  const missing = SEARCH_ATTRIBUTE_NAMES.filter((name) => !(name in customAttributes)).map((name) => [
    name,
    KEYWORD,
  ]);
  if (missing.length > 0)
    await operatorService.addSearchAttributes({ namespace, searchAttributes: Object.fromEntries(missing) });
}
