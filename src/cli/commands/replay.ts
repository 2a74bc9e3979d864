import { Option, type Command } from 'commander';
import type { Input } from '../../client/index.ts';
import { REPLAY_IDENTITIES } from '../../domain/policy.ts';
import { action, apiCommand, type CommonFlags } from '../api-command.ts';
import { id, names, pastTime, rate } from '../arguments.ts';
import { connect } from '../connect.ts';
import { Failure, usage } from '../failure.ts';
import { counted, report, shortTime, tell } from '../output.ts';
import { reportRecovery, watchRecovery } from './recoveries.ts';

interface Flags extends CommonFlags {
  since?: string;
  until?: string;
  events?: string[];
  includeMissed?: boolean;
  rateLimit?: number;
  dryRun?: boolean;
  wait: boolean;
  as?: Input<'replayDelivery'>['as'];
}

async function replayDelivery(flags: Flags, deliveryId: string): Promise<void> {
  if (flags.since ?? flags.until ?? flags.events ?? flags.includeMissed ?? flags.rateLimit ?? flags.dryRun)
    throw usage("One delivery takes only --as and --no-wait. The other options are for an endpoint's id.");
  const reply = await connect(flags).replayDelivery(deliveryId, { as: flags.as, wait: flags.wait });
  const { delivery_id: sent, succeeded, status_code: status } = reply;
  const outcome = succeeded === null ? 'is queued' : `got ${status ?? 'no answer'}`;
  report(flags, reply, `${sent} ${outcome}.`);
  if (succeeded === false)
    throw new Failure(`The attempt failed. See why: steadyhook deliveries show ${sent}`);
}

async function recover(flags: Flags, endpointId: string): Promise<void> {
  const { since, until } = flags;
  if (since === undefined) throw usage('Say how far back to go, as in --since 2h or --since 2027-01-31.');
  if (Date.parse(since) > Date.now()) throw usage(`--since is in the future: ${shortTime(since)}.`);
  if (flags.as)
    throw usage("--as is for one delivery. A recovery follows the event type's or the policy's replay_as.");
  const client = connect(flags);
  const reply = await client.createRecovery(endpointId, {
    since,
    until,
    event_types: flags.events,
    include_missed: flags.includeMissed,
    rate_limit: flags.rateLimit,
    dry_run: flags.dryRun,
  });
  const what = `${counted(reply.total, 'delivery', 'deliveries')} since ${shortTime(since)}`;
  if ('dry_run' in reply) return report(flags, reply, `Would replay ${what}.`);
  if (!flags.wait) return reportRecovery(flags, reply);
  tell(`Replaying ${what}. Ctrl-C leaves it running; to stop it: steadyhook recoveries cancel ${reply.id}`);
  await watchRecovery(flags, client, reply);
}

export function replayCommand(): Command {
  return apiCommand('replay', "send an endpoint's dead letters again, or one delivery")
    .argument('<id>', 'an endpoint (whk_…) or a delivery (dlv_…)', id)
    .option('--since <time>', 'dead-lettered since then: 2h, 7d or a date', pastTime)
    .option('--until <time>', 'and until then', pastTime)
    .option('--events <types>', 'only these types, such as order.created,invoice.*', names)
    .option('--include-missed', 'also send stored events that never reached the endpoint')
    .option('--rate-limit <rate>', 'the most deliveries to queue in a second', rate)
    .option('--dry-run', 'only count')
    .option('--no-wait', 'start it and return')
    .addOption(new Option('--as <identity>', 'what one delivery is sent as').choices(REPLAY_IDENTITIES))
    .action(
      action((flags: Flags, which) => (which.startsWith('dlv_') ? replayDelivery : recover)(flags, which)),
    );
}
