import { z } from 'zod';
import { endpointWorkflowId } from '../../domain/workflow-ids.ts';
import { time } from '../fields.ts';
import { findDelivery, findEndpoint } from '../lookups.ts';
import { route } from '../route.ts';

const iso = (date: Date | number | undefined): string | null =>
  date === undefined ? null : new Date(date).toISOString();

export const getDeliveryWorkflow = route({
  method: 'GET',
  path: '/webhook-deliveries/:id/workflow',
  summary: "Temporal's live view of a delivery",
  access: 'admin',
  reply: z.object({
    workflow_id: z.string().nullable(),
    run_id: z.string().nullable(),
    status: z
      .string()
      .nullable()
      .describe('RUNNING, COMPLETED, FAILED and so on; null if Temporal has no such workflow'),
    pending_attempt: z.int().nullable(),
    next_attempt_at: time.nullable(),
    last_failure: z.string().nullable(),
    web_ui_url: z.string().nullable(),
  }),
  async handle(call) {
    const { workflows, webUiUrl } = call.services;
    const { workflowId, attemptCount, lastFailure, status } = await findDelivery(call);
    const run = workflowId === undefined ? null : await workflows.describe(workflowId);
    const pending = run?.raw.pendingActivities?.[0];
    const next = pending?.nextAttemptScheduleTime;
    return {
      workflow_id: workflowId ?? null,
      run_id: run?.runId ?? null,
      status: run?.status.name ?? null,
      pending_attempt: pending ? attemptCount + 1 : null,
      next_attempt_at: next ? iso(Number(next.seconds) * 1000 + (next.nanos ?? 0) / 1e6) : null,
      last_failure: pending?.lastFailure?.message ?? (status === 'succeeded' ? null : (lastFailure ?? null)),
      web_ui_url: run && webUiUrl(run.workflowId),
    };
  },
});

export const getEndpointWorkflow = route({
  method: 'GET',
  path: '/webhooks/:id/workflow',
  summary: "The live state of an endpoint's entity workflow",
  access: 'admin',
  reply: z.object({
    workflow_id: z.string(),
    status: z.string().nullable(),
    consecutive_failures: z.int(),
    last_failure: z.string().nullable(),
    paused_at: time.nullable(),
    paused_reason: z.string().nullable(),
    next_probe_at: time.nullable(),
    web_ui_url: z.string().nullable(),
  }),
  async handle(call) {
    const { store, workflows, webUiUrl } = call.services;
    const endpoint = await findEndpoint(call);
    // A healthy endpoint has no entity yet, and any other may be a moment behind.
    await store.tally.takeNudge(endpoint._id);
    await workflows.nudge(endpoint);
    const { view, probing } = await workflows.endpointState(endpoint._id);
    return {
      workflow_id: endpointWorkflowId(endpoint._id),
      status: view?.status ?? null,
      consecutive_failures: view?.streak.failures ?? 0,
      last_failure: view?.streak.lastFailure ?? null,
      paused_at: iso(view?.pause?.at),
      paused_reason: view?.pause?.reason ?? null,
      next_probe_at: iso(probing?.nextAt),
      web_ui_url: webUiUrl(endpointWorkflowId(endpoint._id)),
    };
  },
});
