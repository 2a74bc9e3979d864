// The ceiling for a workflow per event: eager starts of a workflow that does nothing, with no publish and no MongoDB.
import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { Router } from '@koa/router';
import type { InjectedSinks } from '@temporalio/worker';
import { serve } from './api.ts';
import { launchEngines, onStop } from './launch.ts';
import { launchWorker, taskQueue } from './temporal.ts';
import type { CeilingSinks } from './workflows.ts';

const AT_ONCE = 16;

const ran = new EventEmitter().setMaxListeners(AT_ONCE);
const sinks: InjectedSinks<CeilingSinks> = {
  ceiling: { ran: { fn: ({ workflowId }) => void ran.emit(workflowId) } },
};
const engines = await launchEngines({ temporal: true, mongodb: false });
const client = await launchWorker(engines.temporal!.address, { sinks });

const stopping = new AbortController();
let count = 0;

async function runOneAfterAnother(): Promise<void> {
  while (!stopping.signal.aborted) {
    const workflowId = randomUUID();
    await Promise.all([
      once(ran, workflowId),
      client.workflow.start('empty', { taskQueue, workflowId, requestEagerStart: true }),
    ]);
    count++;
  }
}

const router = new Router();
router.post('/workflows', (ctx) => {
  const running = Promise.all(Array.from({ length: AT_ONCE }, runOneAfterAnother));
  onStop(() => {
    stopping.abort();
    return running;
  });
  ctx.status = 204;
});
router.get('/workflows', (ctx) => void (ctx.body = count));
serve(router);
