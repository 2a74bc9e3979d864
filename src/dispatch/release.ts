import { eventWorkflowId } from '../domain/workflow-ids.ts';
import type { Waiting } from '../store/delivery-queue.ts';
import type { Store } from '../store/index.ts';
import { RESERVATION_MS, type Reservations } from './reservations.ts';
import type { Workflows } from './workflows.ts';

/** Deliveries on their way from the queue to one event workflow. */
export interface Release {
  owner: string;
  workflowId: string;
  rows: Waiting[];
}

export interface ReleaseContext {
  store: Store;
  workflows: Workflows;
  reservations: Reservations;
}

const laterWorkflowId = (eventId: string, owner: string): string =>
  `${eventWorkflowId(eventId)}-${owner.slice(-8)}`;

/** Claims what no other worker has taken meanwhile. Null if that is nothing. */
export async function claimRelease(
  { store, reservations }: ReleaseContext,
  owner: string,
  taken: Waiting[],
): Promise<Release | null> {
  const { eventId, workflowId: releasedBefore } = taken[0] as Waiting;
  const workflowId = releasedBefore ? laterWorkflowId(eventId, owner) : eventWorkflowId(eventId);
  let won = new Set<string>();
  try {
    won = new Set(
      await store.queue.claim(
        taken.map(({ _id }) => _id),
        owner,
        workflowId,
      ),
    );
  } finally {
    for (const { _id } of taken) if (!won.has(_id)) reservations.release(owner, _id);
  }
  return won.size === 0 ? null : { owner, workflowId, rows: taken.filter(({ _id }) => won.has(_id)) };
}

/** Starts the workflow. If Temporal will not, the deliveries go back to waiting. */
export async function startRelease(
  { store, workflows, reservations }: ReleaseContext,
  { owner, workflowId, rows }: Release,
): Promise<void> {
  const ids = rows.map(({ _id }) => _id);
  try {
    let run = await workflows.startEvent(workflowId, owner, rows);
    if (!run) {
      // Other deliveries of the event went earlier, under its plain id.
      const laterId = laterWorkflowId((rows[0] as Waiting).eventId, owner);
      await store.claims.reassign(ids, owner, laterId, Date.now());
      run = await workflows.startEvent(laterId, owner, rows);
    }
    // An eager start runs here and frees its room as it goes. Any other may run on another worker.
    if (!run?.eager)
      void Promise.resolve(run?.closed(RESERVATION_MS)).then(() => reservations.releaseAll(owner));
  } catch (error) {
    reservations.releaseAll(owner);
    await store.claims.undo(rows, owner);
    throw error;
  }
}
