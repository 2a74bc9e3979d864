import type { Socket } from 'node:net';
import { Client } from 'undici';
import type { Exchange } from './exchange.ts';

const IDLE_MS = 15_000;
// A busy connection is retired too, so that a change in DNS is followed.
const LIFETIME_MS = 60_000;

export interface Post {
  path: string;
  /** Names and values in turn. */
  headers: string[];
  body: Buffer;
}

/** One guarded socket, carrying one exchange at a time. undici speaks HTTP on it and can never dial another. */
export class Connection {
  readonly #socket: Socket;
  readonly #client: Client;
  readonly #retiresAt = Date.now() + LIFETIME_MS;
  #exchange: Exchange | null = null;

  constructor(origin: string, socket: Socket, onClose: () => void) {
    let handedOver = false;
    this.#socket = socket;
    this.#client = new Client(origin, {
      headersTimeout: 0,
      bodyTimeout: 0,
      keepAliveTimeout: IDLE_MS,
      keepAliveMaxTimeout: IDLE_MS,
      connect: (_, callback) =>
        queueMicrotask(() => {
          // Not undici's SocketError, which it would answer by asking again for ever.
          if (handedOver || socket.destroyed)
            return callback(new Error('The receiver closed the connection'), null);
          handedOver = true;
          callback(null, socket);
        }),
    });
    const push = socket.push.bind(socket);
    socket.push = (chunk: Buffer | null) => {
      if (chunk) this.#exchange?.statusReader.read(chunk);
      return push(chunk);
    };
    socket.on('error', (error) => this.#exchange?.onError(error)).once('close', onClose);
  }

  get usable(): boolean {
    return this.#socket.writable && Date.now() < this.#retiresAt;
  }

  post({ path, headers, body }: Post, exchange: Exchange): void {
    this.#exchange = exchange;
    this.#client.dispatch({ method: 'POST', path, headers, body }, exchange);
  }

  destroy(): void {
    this.#socket.destroy();
  }
}
