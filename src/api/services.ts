import type { News } from '../dispatch/news.ts';
import type { Publish } from '../dispatch/publisher.ts';
import type { Webhooks } from '../dispatch/webhook.ts';
import type { Workflows } from '../dispatch/workflows.ts';
import type { PolicyChoice } from '../domain/policy.ts';
import type { Guard } from '../outbound/guard.ts';
import type { Sender } from '../outbound/sender.ts';
import type { Store } from '../store/index.ts';
import type { Log } from '../support/log.ts';
import type { StoreWatch } from './store-watch.ts';

/** Everything that a route may use. */
export interface Services {
  store: Store;
  storeWatch: StoreWatch;
  publish: Publish;
  workflows: Workflows;
  webhooks: Webhooks;
  sender: Sender;
  guard: Guard;
  news: News;
  log: Log;
  adminKey: string;
  publicUrl: string;
  defaultPolicy: PolicyChoice;
  /** A workflow's page in the Temporal Web UI, if that has a known address. */
  webUiUrl: (workflowId: string) => string | null;
  /** Whether each part that this process needs is answering. */
  readiness(): Promise<Record<string, boolean>>;
}
