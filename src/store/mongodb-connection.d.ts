declare module 'mongodb/lib/cmap/connection.js' {
  export const Connection: new (socket: import('node:stream').Duplex, options: object) => object;
}
