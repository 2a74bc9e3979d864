import type { Command } from 'commander';
import type { Client, Recovery } from '../../client/index.ts';
import { SECOND } from '../../domain/time.ts';
import { action, apiCommand, subcommandsFor, type CommonFlags } from '../api-command.ts';
import { id } from '../arguments.ts';
import { connect } from '../connect.ts';
import { Failure } from '../failure.ts';
import { clearProgress, counted, report, shortTime, showProgress, tell } from '../output.ts';
import { poll } from '../polling.ts';
import { limitOption, pageSize, printList, type Columns, type ListFlags } from '../table.ts';

const COLUMNS: Columns<Recovery> = {
  CREATED: (recovery) => shortTime(recovery.created_at),
  ID: (recovery) => recovery.id,
  STATUS: (recovery) => recovery.status,
  REQUEUED: (recovery) => recovery.requeued,
  TOTAL: (recovery) => recovery.total,
  SINCE: (recovery) => shortTime(recovery.since),
};

const progressOf = ({ requeued, total }: Recovery): string =>
  `${requeued.toLocaleString('en-US')} of ${counted(total, 'delivery', 'deliveries')} requeued`;

export function reportRecovery(flags: CommonFlags, recovery: Recovery): void {
  report(flags, recovery, `${recovery.id} is ${recovery.status}: ${progressOf(recovery)}.`);
}

/** Shows a recovery's progress until it ends. The job is the server's, so it outlives this process. */
export async function watchRecovery(flags: CommonFlags, client: Client, first: Recovery): Promise<void> {
  let recovery = first;
  let paused = false;
  await poll(async () => {
    const before = recovery;
    recovery = await client.getRecovery(before.id);
    if (recovery.status !== 'running') return true;
    const wasPaused = paused;
    const stalled = recovery.requeued === before.requeued;
    paused = stalled && (await client.getEndpoint(recovery.endpoint_id)).status === 'paused';
    if (paused && !wasPaused)
      tell(
        `It waits while the endpoint is paused. To go on: steadyhook endpoints resume ${recovery.endpoint_id}`,
      );
    showProgress(recovery.requeued / Math.max(1, recovery.total), progressOf(recovery));
    return false;
  }, SECOND / 4);
  clearProgress();
  reportRecovery(flags, recovery);
  if (recovery.status === 'cancelled') throw new Failure('The recovery was cancelled before it finished.');
}

async function list(flags: CommonFlags & ListFlags, endpointId: string): Promise<void> {
  const rows = connect(flags).listRecoveries(endpointId, { limit: pageSize(flags) });
  await printList(rows, COLUMNS, flags, 'This endpoint has had no recoveries.');
}

async function watch(flags: CommonFlags, recoveryId: string): Promise<void> {
  const client = connect(flags);
  await watchRecovery(flags, client, await client.getRecovery(recoveryId));
}

async function cancel(flags: CommonFlags, recoveryId: string): Promise<void> {
  const recovery = await connect(flags).cancelRecovery(recoveryId);
  reportRecovery(flags, recovery);
  if (recovery.status !== 'cancelled') throw new Failure('It had finished, so there was nothing to cancel.');
}

export function recoveriesCommand(): Command {
  const recoveries = apiCommand('recoveries', 'list, watch and cancel the jobs that `replay` starts');
  recoveries
    .command('list', { isDefault: true })
    .description("list an endpoint's recoveries, newest first (the default)")
    .argument('<endpoint>', "the endpoint's id", id)
    .addOption(limitOption())
    .action(action(list));
  const forOne = subcommandsFor(recoveries, 'the recovery');
  forOne('watch', 'show its progress until it ends').action(action(watch));
  forOne('cancel', 'stop it; what it has queued is still sent').action(action(cancel));
  return recoveries;
}
