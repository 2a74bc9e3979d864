import { createReadStream, statSync } from 'node:fs';
import { addAbortSignal } from 'node:stream';
import { LIMITS } from '../../domain/limits.ts';
import { EXIT, Failure } from '../failure.ts';
import { counted, showProgress } from '../output.ts';
import { refuseLine, sendBatch, type Entry, type Run } from './batches.ts';
import { lineReader, type LineFormat } from './line-event.ts';
import { readLines } from './lines.ts';

/** What is left of a batch's limit after `{"events":[]}` and the commas. */
const BATCH_BYTES = LIMITS.batchBytes - LIMITS.batchEvents - 16;
/** A pipe that goes quiet for this long has what it wrote so far published. */
const QUIET_MS = 200;

function arrivesSoon(next: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, QUIET_MS, false);
    const arrived = (): void => {
      clearTimeout(timer);
      resolve(true);
    };
    next.then(arrived, arrived);
  });
}

/** Streams JSON Lines from a file, or from standard input for `-`, holding one batch at a time. */
export async function publishFile(
  run: Run,
  path: string,
  format: LineFormat,
  stopping: AbortSignal,
): Promise<void> {
  const { account } = run;
  const size = path === '-' ? 0 : statSync(path).size;
  const input = addAbortSignal(stopping, path === '-' ? process.stdin : createReadStream(path));
  const chunks = readLines(input, LIMITS.eventBytes);
  const read = lineReader(format);
  const fromLine = account.nextLine;
  const batch: Entry[] = [];
  let [batchBytes, offset] = [0, 0];

  async function flush(): Promise<void> {
    stopping.throwIfAborted();
    batchBytes = 0;
    await sendBatch(run, batch.splice(0));
    showProgress(size > 0 ? offset / size : undefined, `${counted(account.published, 'event')} published`);
  }

  try {
    for (;;) {
      const next = chunks.next();
      if (!(await arrivesSoon(next))) await flush();
      const { done, value: lines } = await next;
      if (done) break;
      for (const line of lines) {
        const reading = line.number < fromLine ? null : read(line);
        if (!reading) continue;
        const full = 'problem' in reading || batchBytes + reading.bytes > BATCH_BYTES;
        if (full || batch.length === LIMITS.batchEvents) await flush();
        offset = line.offset;
        if ('problem' in reading) refuseLine(run, line.number, reading.problem);
        else {
          batch.push({ line: line.number, event: reading.event });
          batchBytes += reading.bytes;
        }
      }
    }
    await flush();
    account.complete = true;
  } catch (error) {
    throw (error as Error).name === 'AbortError' ? new Failure('Interrupted.', EXIT.interrupted) : error;
  } finally {
    input.destroy();
  }
}
