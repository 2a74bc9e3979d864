import { fileURLToPath } from 'node:url';
import { Client } from '@temporalio/client';
import { DefaultLogger, NativeConnection, Runtime, Worker, type WorkerOptions } from '@temporalio/worker';
import { onStop } from './launch.ts';

export const taskQueue = 'baseline';

/** The client shares the worker's connection, which eager starts need. */
export async function launchWorker(address: string, options: Partial<WorkerOptions>): Promise<Client> {
  Runtime.install({ logger: new DefaultLogger('ERROR'), shutdownSignals: [] });
  const connection = await NativeConnection.connect({ address });
  const worker = await Worker.create({
    connection,
    taskQueue,
    workflowsPath: fileURLToPath(new URL('workflows.ts', import.meta.url)),
    // Enough that no eager start falls back to the task queue for want of a slot.
    maxConcurrentWorkflowTaskExecutions: 200,
    maxCachedWorkflows: 1000,
    ...options,
  });
  const running = worker.run();
  onStop(() => {
    worker.shutdown();
    return running;
  });
  return new Client({ connection });
}
