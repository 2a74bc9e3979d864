import { once } from 'node:events';
import { createServer } from 'node:http';
import http2 from 'node:http2';
import { connect } from 'node:net';
import { generate } from 'selfsigned';
import { afterFile } from '../support/cleanup.ts';

async function listen(server) {
  const sockets = [];
  server.on('connection', (socket) => sockets.push(socket.on('error', () => {})));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  afterFile(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return `127.0.0.1:${server.address().port}`;
}

/** An HTTP proxy that notes where it is asked to go, and takes every tunnel to the one receiver. */
export async function proxyTo(receiver) {
  const tunnels = [];
  const server = createServer().on('connect', ({ url, headers }, socket) => {
    tunnels.push({ to: url, authorization: headers['proxy-authorization'] });
    const upstream = connect(Number(new URL(receiver.url).port), '127.0.0.1');
    upstream.on('error', () => socket.destroy());
    socket.on('close', () => upstream.destroy()).write('HTTP/1.1 200 OK\r\n\r\n');
    socket.pipe(upstream).pipe(socket);
  });
  return { address: await listen(server), tunnels };
}

/** The suite's Temporal as a hosted one looks: behind TLS and an API key, with no operator calls allowed. */
export async function hostedTemporal(serverName, apiKey) {
  const { cert, private: key } = await generate([{ name: 'commonName', value: serverName }], {
    algorithm: 'sha256',
    keySize: 2048,
    extensions: [{ name: 'subjectAltName', altNames: [{ type: 2, value: serverName }] }],
  });
  const upstream = http2.connect(`http://${process.env.TEST_TEMPORAL_ADDRESS}`).on('error', () => {});
  afterFile(() => upstream.destroy());

  const server = http2.createSecureServer({ cert, key }).on('stream', (stream, headers) => {
    stream.on('error', () => {});
    const refuse = (status, message) =>
      stream.respond(
        { 'content-type': 'application/grpc', 'grpc-status': status, 'grpc-message': message },
        { endStream: true },
      );
    if (headers.authorization !== `Bearer ${apiKey}`) return refuse(16, 'Unknown API key');
    if (headers[':path'].includes('OperatorService')) return refuse(7, 'Request unauthorized');

    const call = upstream.request({ ...headers, ':scheme': 'http' }).on('error', () => stream.destroy());
    let trailers = {};
    call.on('trailers', (received) => (trailers = received));
    call.on('response', (received) => {
      if (stream.destroyed || stream.closed) return;
      if ('grpc-status' in received) return stream.respond(received, { endStream: true });
      stream.respond(received, { waitForTrailers: true });
      call.pipe(stream.on('wantTrailers', () => stream.sendTrailers(trailers)));
    });
    stream.on('close', () => call.close(http2.constants.NGHTTP2_CANCEL)).pipe(call);
  });
  return { address: await listen(server), cert };
}
