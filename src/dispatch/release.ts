import { eventWorkflowId } from '../domain/workflow-ids.ts';
import type { Release, Waiting } from '../store/delivery-queue.ts';
import type { Store } from '../store/index.ts';
import { RESERVATION_MS, type Reservations } from './reservations.ts';
import type { Workflows } from './workflows.ts';

export interface ReleaseContext {
  store: Store;
  workflows: Workflows;
  reservations: Reservations;
}

const laterWorkflowId = (eventId: string, owner: string): string =>
  `${eventWorkflowId(eventId)}-${owner.slice(-8)}`;

export function newRelease(owner: string, rows: Waiting[]): Release {
  const { eventId, workflowId: releasedBefore } = rows[0] as Waiting;
  return {
    owner,
    rows,
    workflowId: releasedBefore ? laterWorkflowId(eventId, owner) : eventWorkflowId(eventId),
  };
}

/** Claims, in one write, what no other worker has taken meanwhile, and returns what is left of each release. */
export async function claimReleases(
  { store, reservations }: ReleaseContext,
  releases: Release[],
): Promise<Release[]> {
  let won = new Set<string>();
  try {
    won = await store.queue.claim(releases);
  } finally {
    for (const { owner, rows } of releases)
      for (const { _id } of rows) if (!won.has(_id)) reservations.free(owner, _id);
  }
  return releases
    .map((release) => ({ ...release, rows: release.rows.filter(({ _id }) => won.has(_id)) }))
    .filter(({ rows }) => rows.length > 0);
}

/**
 * Starts the workflow, and resolves once it runs: work that piled up inside the worker would take no
 * turns. If Temporal will not start it, the deliveries go back to waiting.
 */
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
    if (run?.eager) await reservations.whenBegun(owner);
    else void Promise.resolve(run?.closed(RESERVATION_MS)).then(() => reservations.freeAll(owner));
  } catch (error) {
    reservations.freeAll(owner);
    await store.claims.undo(rows, owner);
    throw error;
  }
}
