import { ApiError, SteadyhookError, type Client, type RawJson } from '../../client/index.ts';
import { Failure } from '../failure.ts';
import { counted, tell } from '../output.ts';
import type { Account } from './account.ts';

export interface Entry {
  line: number;
  event: RawJson;
}

export interface Run {
  client: Client;
  account: Account;
  mostBadLines: number;
}

/** Enough for a server to restart in the middle of a long file: about half a minute. */
const RETRIES = 8;
const WARNINGS_SHOWN = 10;

export function refuseLine({ account, mostBadLines }: Run, line: number, problem: string): void {
  tell(`Line ${line}: ${problem}`);
  account.nextLine = line + 1;
  if (account.badLines.push(line) > mostBadLines) {
    const so = counted(account.badLines.length, 'bad line');
    throw new Failure(`Stopped after ${so}. Raise --max-bad-lines to go on past them.`);
  }
}

async function sendOnce({ client, account }: Run, entries: Entry[], lastLine: number): Promise<void> {
  // Until the answer comes, a process that is ended can say no more than this.
  account.unknownThrough = lastLine;
  // A server that is down from the start is reported at once.
  const retries = account.published > 0 ? RETRIES : undefined;
  const { data } = await client.publishBatch({ events: entries.map(({ event }) => event) }, { retries });
  account.unknownThrough = null;
  account.nextLine = lastLine + 1;
  account.published += data.length;
  for (const [index, { deliveries, warnings }] of data.entries()) {
    account.deliveries += deliveries.length;
    if (warnings && ++account.warned <= WARNINGS_SHOWN)
      tell(`Line ${entries[index]?.line}: published, but fails its schema: ${warnings.join('; ')}`);
  }
}

/** Publishes the entries in order. The server takes a batch whole or not at all, so a refused one is split. */
export async function sendBatch(run: Run, entries: Entry[]): Promise<void> {
  const [first, last] = [entries[0], entries.at(-1)];
  if (!first || !last) return;
  try {
    return await sendOnce(run, entries, last.line);
  } catch (error) {
    if (error instanceof SteadyhookError && !error.maybeApplied) run.account.unknownThrough = null;
    // A 413 with no index is a proxy's, with a lower limit than the server's.
    if (!(error instanceof ApiError) || (error.index === undefined && error.status !== 413)) throw error;
    run.account.unknownThrough = null;
    if (entries.length === 1)
      return refuseLine(run, first.line, error.message.replace(/^events\[\d+\][.: ]*/, ''));
  }
  // Halving keeps the bytes that are sent again in bounds, however many lines are bad.
  const middle = Math.ceil(entries.length / 2);
  await sendBatch(run, entries.slice(0, middle));
  await sendBatch(run, entries.slice(middle));
}
