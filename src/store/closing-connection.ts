import type { Duplex } from 'node:stream';
import { MongoNetworkError } from 'mongodb';
import { Connection } from 'mongodb/lib/cmap/connection.js';

/**
 * The driver's connection, with one hang mended. After a write to a socket that is closing, it waits for
 * `drain` or `error`, and neither comes; no timeout of the driver's ends that wait. The class is not among
 * its exports, which is why package.json pins the driver's version.
 */
export class ClosingConnection extends Connection {
  constructor(socket: Duplex, options: object) {
    super(socket, options);
    socket.once('close', () => {
      if (socket.listenerCount('drain') > 0)
        socket.emit('error', new MongoNetworkError('The connection closed during a write'));
    });
  }
}
