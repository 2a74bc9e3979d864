import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { afterFile } from '../support/cleanup.ts';

/**
 * Stands before a real server. For each request `decide` gives nothing to pass it on, 'lose the answer'
 * to pass it on and hang up, or `{status, headers, body}` to answer in the server's place.
 */
export async function startProxy(target, decide?) {
  const requests = [];
  async function handle(incoming, response) {
    const { method, url, headers } = incoming;
    const request = {
      method,
      url,
      body: await buffer(incoming),
      at: Date.now(),
      number: requests.length + 1,
    };
    requests.push(request);
    const decision = await decide?.(request);
    if (decision?.status) return response.writeHead(decision.status, decision.headers).end(decision.body);
    const passed = Object.entries(headers).filter(([name]) => /^(authorization|idempotency-key)$/.test(name));
    const answer = await fetch(target + url, {
      method,
      headers: passed,
      ...(request.body.length > 0 && { body: request.body }),
    });
    const text = await answer.text();
    return decision === 'lose the answer' ? response.destroy() : response.writeHead(answer.status).end(text);
  }
  const server = createServer((incoming, response) => void handle(incoming, response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = () => server.close().closeAllConnections();
  afterFile(close);
  return { url: `http://127.0.0.1:${server.address().port}`, requests, close };
}
