// The usual sender on Temporal: for each delivery a workflow that sends, records and signals the endpoint's entity.
import { serveSenderApi } from './api.ts';
import { openAttempts, send } from './attempts.ts';
import { launchEngines } from './launch.ts';
import { launchWorker, taskQueue } from './temporal.ts';
import type { Activities } from './workflows.ts';

const engines = await launchEngines({ temporal: true, mongodb: true });
const attempts = await openAttempts(engines.mongodbUrl!);
const activities: Activities = {
  send,
  async record(attempt) {
    await attempts.insertOne(attempt);
  },
};
const client = await launchWorker(engines.temporal!.address, { activities });

const entities = new Map<string, Promise<unknown>>();

function ensureEntity(workflowId: string): Promise<unknown> {
  const started =
    entities.get(workflowId) ?? client.workflow.start('endpoint', { taskQueue, workflowId, args: [0] });
  entities.set(workflowId, started);
  return started;
}

serveSenderApi((deliveries) =>
  Promise.all(
    deliveries.map(async (delivery) => {
      await ensureEntity(delivery.endpointId);
      await client.workflow.start('delivery', { taskQueue, workflowId: delivery.id, args: [delivery] });
    }),
  ),
);
