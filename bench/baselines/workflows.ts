import { condition, continueAsNew, defineSignal, getExternalWorkflowHandle } from '@temporalio/workflow';
import { proxyActivities, proxySinks, setHandler, workflowInfo, type Sinks } from '@temporalio/workflow';
import type { Delivery } from './api.ts';
import type { Attempt } from './attempts.ts';

export interface Activities {
  send(delivery: Delivery): Promise<Attempt>;
  record(attempt: Attempt): Promise<void>;
}

export interface CeilingSinks extends Sinks {
  ceiling: { ran(): void };
}

const activities = proxyActivities<Activities>({ startToCloseTimeout: '30s' });
const outcome = defineSignal<[status: number]>('outcome');

export async function delivery(job: Delivery): Promise<void> {
  const attempt = await activities.send(job);
  await activities.record(attempt);
  await getExternalWorkflowHandle(job.endpointId).signal(outcome, attempt.status);
}

export async function endpoint(failures: number): Promise<void> {
  setHandler(outcome, (status) => void (failures = status >= 200 && status < 300 ? 0 : failures + 1));
  await condition(() => workflowInfo().continueAsNewSuggested);
  await continueAsNew<typeof endpoint>(failures);
}

/** A sink tells the process without a word to the server, where waiting for the result would cost a call. */
export async function empty(): Promise<void> {
  proxySinks<CeilingSinks>().ceiling.ran();
}
