import { Option, type Command } from 'commander';
import { rawJson, SteadyhookError, type Input, type RawJson } from '../../client/index.ts';
import { action, apiCommand, type CommonFlags } from '../api-command.ts';
import { count, futureTime, pastTime, wholeNumber } from '../arguments.ts';
import { connect } from '../connect.ts';
import { EXIT, usage } from '../failure.ts';
import { clearProgress, counted, report, tell } from '../output.ts';
import { openAccount, printAccount } from '../publish/account.ts';
import { publishFile } from '../publish/file.ts';
import { stopSignal } from '../stop-signal.ts';

interface Flags extends CommonFlags {
  file?: string;
  livemode: boolean;
  reference?: string;
  timestamp?: string;
  orderingKey?: string;
  deliverAt?: string;
  expiresAt?: string;
  idempotencyKey?: string;
  fromLine: number;
  maxBadLines: number;
}

function eventFields(flags: Flags): Partial<Input<'publishEvent'>> {
  return {
    livemode: flags.livemode ? undefined : false,
    reference: flags.reference,
    timestamp: flags.timestamp,
    ordering_key: flags.orderingKey,
    deliver_at: flags.deliverAt,
    expires_at: flags.expiresAt,
  };
}

function readData(text: string): RawJson {
  try {
    return rawJson(text);
  } catch (error) {
    throw usage(`The data is not one JSON object (${(error as Error).message}). Quote it, as in '{"id":1}'.`);
  }
}

async function publishOne(flags: Flags, key: string, type: string, data: RawJson): Promise<void> {
  const event = await connect(flags)
    .publishEvent({ ...eventFields(flags), type, data, idempotency_key: key })
    .catch((error: unknown) => {
      if (error instanceof SteadyhookError && error.maybeApplied)
        tell(
          `The event may have been stored. To try again without a duplicate, add --idempotency-key ${key}`,
        );
      throw error;
    });
  const deliveries = counted(event.deliveries.length, 'delivery', 'deliveries');
  report(flags, event, `Published ${event.id}, with ${deliveries}.`);
  if (event.deliveries.length === 0) tell('No endpoint of its tenant and mode takes this event.');
  if (event.warnings) tell(`It fails its schema, so it will not be sent: ${event.warnings.join('; ')}`);
}

async function publishLines(flags: Flags, key: string, path: string, type?: string): Promise<void> {
  const account = openAccount(key, flags.fromLine);
  const run = { client: connect(flags), account, mostBadLines: flags.maxBadLines };
  // On exit, so that it comes last, and comes even after a second Ctrl-C.
  process.once('exit', () => {
    clearProgress();
    printAccount(account, flags.json);
  });
  await publishFile(run, path, { type, defaults: eventFields(flags), key }, stopSignal());
  if (account.badLines.length > 0) process.exitCode = EXIT.failed;
  else if (account.published === 0) tell('The input has no events in it.');
}

async function publish(flags: Flags, type?: string, data?: string): Promise<void> {
  const key = flags.idempotencyKey ?? crypto.randomUUID();
  if (key === '') throw usage('--idempotency-key must not be empty.');
  if (flags.file !== undefined && data === undefined) return publishLines(flags, key, flags.file, type);
  if (flags.file === undefined && type !== undefined && data !== undefined)
    return publishOne(flags, key, type, readData(data));
  throw usage(`Give either an event, as in: publish order.created '{"id":1}', or --file events.jsonl.`);
}

export function publishCommand(): Command {
  return apiCommand('publish', 'publish one event, or a JSON Lines file of any size')
    .argument('[type]', "the event's type; with --file, it makes each line an event's data")
    .argument('[data]', 'a JSON object')
    .option('-f, --file <path>', 'a file with one event on each line, or - for standard input')
    .option('--no-livemode', 'for endpoints that are not live')
    .option('--reference <text>', 'your own name for the subject, to find its deliveries by')
    .option('--timestamp <time>', 'when it happened: 2h for two hours ago, or a date', pastTime)
    .option('--ordering-key <key>', 'ordered endpoints get the events of one key in order')
    .option('--deliver-at <time>', 'send no sooner: 2h for two hours from now, or a date', futureTime)
    .option('--expires-at <time>', 'send no later', futureTime)
    .option('--idempotency-key <key>', 'makes a second run harmless; line N of a file gets KEY:N')
    .addOption(new Option('--from-line <number>', 'start the file at this line').default(1).argParser(count))
    .option('--max-bad-lines <count>', 'stop when more lines than this are bad', wholeNumber(0), 100)
    .action(action(publish));
}
