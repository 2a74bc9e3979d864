// A sender on BullMQ: a job for each delivery, done when its attempt is journaled in MongoDB.
import { Queue, Worker, type Job } from 'bullmq';
import { serveSenderApi, type Delivery } from './api.ts';
import { openAttempts, send, succeeded, type Attempt } from './attempts.ts';
import { groupCommit } from './group-commit.ts';
import { launchEngines, onStop } from './launch.ts';
import { launchRedis } from './redis.ts';

// A worker fills its slots one round trip to Redis at a time, so several small ones fill sooner than one large.
// On two cores, more threads, a concurrency of 1,000 and ioredis's auto-pipelining all gain nothing.
const WORKERS = 4;

const engines = await launchEngines({ temporal: false, mongodb: true });
const attempts = await openAttempts(engines.mongodbUrl!);
const connection = await launchRedis();

const record = groupCommit<Attempt>((group) => attempts.insertMany(group, { ordered: false }));

async function deliver(job: Job<Delivery>): Promise<void> {
  const attempt = await send(job.data);
  await record([attempt]);
  if (!succeeded(attempt)) throw new Error(`The endpoint answered ${attempt.status}`);
}

const queue = new Queue<Delivery>('deliveries', {
  connection,
  defaultJobOptions: { attempts: 10, backoff: { type: 'exponential', delay: 5000 }, removeOnComplete: true },
  // Nothing listens to the queue's events.
  streams: { events: { maxLen: 100 } },
});
await queue.waitUntilReady();
onStop(() => queue.close());

const concurrency = Math.ceil(Number(process.env.BENCH_CONCURRENCY) / WORKERS);
for (let count = 0; count < WORKERS; count++) {
  const worker = new Worker('deliveries', deliver, { connection, concurrency });
  await worker.waitUntilReady();
  onStop(() => worker.close());
}

serveSenderApi(groupCommit((group) => queue.addBulk(group.map((data) => ({ name: 'send', data })))));
