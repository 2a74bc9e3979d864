import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';

export interface FaultProxy {
  port: number;
  /** Breaks every connection, and each new one at once. */
  cut(): void;
  /** Holds back every byte, on new connections too, and closes nothing. */
  stall(): void;
  /** Silences the open connections for good while new ones work, as a firewall that has forgotten them does. */
  strand(): void;
  /** Ends a cut or a stall. What a stall held back arrives late. */
  heal(): void;
  close(): void;
}

/** A TCP proxy to a port on loopback, with faults that can be switched on. */
export async function startProxy(targetPort: number): Promise<FaultProxy> {
  const sockets = new Set<Socket>();
  const stranded = new WeakSet<Socket>();
  let state: 'open' | 'cut' | 'stalled' = 'open';
  let heldBack: (() => void)[] = [];

  function relay(from: Socket, to: Socket): void {
    const pass = (step: () => void): void => {
      if (stranded.has(from)) return;
      if (state === 'stalled') heldBack.push(step);
      else step();
    };
    sockets.add(from);
    from.on('data', (chunk: Buffer) => pass(() => to.write(chunk)));
    from.on('error', () => {});
    from.on('close', () => {
      sockets.delete(from);
      pass(() => to.end());
    });
  }

  const server = createServer({ noDelay: true }, (client) => {
    if (state === 'cut') return void client.destroy();
    const upstream = connect({ host: '127.0.0.1', port: targetPort, noDelay: true });
    relay(client, upstream);
    relay(upstream, client);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  function cut(): void {
    state = 'cut';
    heldBack = [];
    for (const socket of sockets) socket.destroy();
  }

  return {
    port: (server.address() as AddressInfo).port,
    cut,
    stall: () => void (state = 'stalled'),
    strand: () => sockets.forEach((socket) => stranded.add(socket)),
    heal() {
      state = 'open';
      for (const step of heldBack.splice(0)) step();
    },
    close() {
      server.close();
      cut();
    },
  };
}
