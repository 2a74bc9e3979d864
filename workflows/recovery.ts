import {
  CancellationScope,
  continueAsNew,
  isCancellation,
  proxyLocalActivities,
  sleep,
} from '@temporalio/workflow';
import type { RecoveryActivities } from '../activities/recovery.ts';

const { recoverBatch, cancelRecovery } = proxyLocalActivities<RecoveryActivities>({
  startToCloseTimeout: '1 minute',
  retry: { initialInterval: '1 second', maximumInterval: '5 seconds' },
});

const BATCHES_PER_RUN = 100;

/** Replays an endpoint's dead letters in batches, at the recovery's pace. Its progress is kept in MongoDB. */
export async function recovery(id: string): Promise<void> {
  try {
    for (let batches = 0; batches < BATCHES_PER_RUN; batches++) {
      const waitMs = await recoverBatch(id);
      if (waitMs === null) return;
      if (waitMs > 0) await sleep(Math.ceil(waitMs));
    }
  } catch (error) {
    if (isCancellation(error)) await CancellationScope.nonCancellable(() => cancelRecovery(id));
    throw error;
  }
  await continueAsNew<typeof recovery>(id);
}
