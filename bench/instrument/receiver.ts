import { fork } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import type { LedgerReading, LedgerSettings, ReceiverMessage, ReceiverRequest } from './ledger.ts';

/** The receiver's record of one stream of events. */
export interface Ledger {
  id: number;
  url(endpoint: number): string;
  /** Deliveries that have succeeded, each counted once. It lags by about 10 ms. */
  received(): number;
  read(): Promise<LedgerReading>;
}

export interface Receiver {
  pid: number;
  open(settings: LedgerSettings): Promise<Ledger>;
  stop(): void;
}

export async function startReceiver(): Promise<Receiver> {
  const child = fork(new URL('receiver-process.ts', import.meta.url), { serialization: 'advanced' });
  const [{ port }] = (await once(child, 'message')) as [{ port: number }];
  const replies = new EventEmitter().setMaxListeners(0);
  const received: number[] = [];
  child.on('message', (message: ReceiverMessage) => {
    if (message.kind === 'progress') received[message.stream] = message.received;
    else if (message.kind !== 'listening') replies.emit(String(message.stream), message);
  });

  async function ask<Reply>(request: ReceiverRequest): Promise<Reply> {
    child.send(request);
    const [reply] = await once(replies, String(request.stream));
    return reply;
  }

  return {
    pid: child.pid!,
    async open(settings) {
      const stream = received.push(0) - 1;
      await ask({ kind: 'open', stream, settings });
      return {
        id: stream,
        url: (endpoint) => `http://127.0.0.1:${port}/${stream}/${endpoint}`,
        received: () => received[stream]!,
        read: async () => (await ask<{ reading: LedgerReading }>({ kind: 'read', stream })).reading,
      };
    },
    stop: () => child.kill(),
  };
}
