// The receiver shares its cores with the sender under test, so it speaks just enough HTTP on bare sockets.
import { createServer, type AddressInfo, type Socket } from 'node:net';
import { Webhook } from 'standardwebhooks';
import { now, SECRET, SEQUENCE_MARK } from './ledger.ts';
import type { LedgerReading, LedgerSettings, ReceiverMessage, ReceiverRequest } from './ledger.ts';

const OK = Buffer.from('HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n');
const FAILED = Buffer.from('HTTP/1.1 500 Internal Server Error\r\ncontent-length: 0\r\n\r\n');
const HEAD = /^POST \/(\d+)\/(\d+) [^]*?\r\ncontent-length: *(\d+)/i;
const VERIFY_ONE_IN = 500;
const PROGRESS_EVERY_MS = 10;

interface Ledger extends LedgerSettings, LedgerReading {
  stream: number;
  failed: Set<number>;
  received: number;
  reportDue: boolean;
}

const ledgers = new Map<number, Ledger>();
const verifier = new Webhook(SECRET);

function tell(message: ReceiverMessage): void {
  process.send?.(message);
}

function reportSoon(ledger: Ledger): void {
  if (ledger.reportDue) return;
  ledger.reportDue = true;
  setTimeout(() => {
    ledger.reportDue = false;
    tell({ kind: 'progress', stream: ledger.stream, received: ledger.received });
  }, PROGRESS_EVERY_MS);
}

function isSigned(head: string, body: Buffer): boolean {
  const headers = head.split('\r\n').map((line) => line.split(': ', 2));
  try {
    verifier.verify(body, Object.fromEntries(headers));
    return true;
  } catch {
    return false;
  }
}

function answer(socket: Socket, ledger: Ledger, endpoint: number, head: string, body: Buffer): void {
  if (ledger.behaviour === 'hang') return;
  const mark = body.indexOf(SEQUENCE_MARK) + SEQUENCE_MARK.length;
  const slot = parseInt(body.toString('latin1', mark, mark + 12), 10) * ledger.endpoints + endpoint;
  if (ledger.behaviour === 'fail-first' && !ledger.failed.has(slot)) {
    ledger.failed.add(slot);
    socket.write(FAILED);
    return;
  }
  if (slot % VERIFY_ONE_IN === 0 && !isSigned(head, body)) ledger.badSignatures++;
  if (ledger.arrivals[slot] === undefined) {
    ledger.arrivals[slot] = now();
    ledger.received++;
    reportSoon(ledger);
  } else ledger.duplicates++;
  if (ledger.replyAfterMs > 0) setTimeout(() => socket.write(OK), ledger.replyAfterMs);
  else socket.write(OK);
}

/** No sender here pipelines, so a socket carries one request at a time. */
function serve(socket: Socket): void {
  let chunks: Buffer[] = [];
  let size = 0;
  let needed = 0;
  socket.on('error', () => socket.destroy());
  socket.on('data', (chunk) => {
    chunks.push(chunk);
    size += chunk.length;
    if (size < needed) return;
    const request = chunks.length === 1 ? chunk : Buffer.concat(chunks);
    const headEnd = request.indexOf('\r\n\r\n');
    if (headEnd < 0) return;
    const head = request.toString('latin1', 0, headEnd);
    const [, stream, endpoint, length] = HEAD.exec(head) ?? [];
    const ledger = ledgers.get(Number(stream));
    if (!ledger) throw new Error(`The receiver did not expect this request:\n${head}`);
    needed = headEnd + 4 + Number(length);
    if (size < needed) return;
    answer(socket, ledger, Number(endpoint), head, request.subarray(headEnd + 4));
    chunks = [];
    size = needed = 0;
  });
}

process.on('message', (request: ReceiverRequest) => {
  const { stream } = request;
  if (request.kind === 'open') {
    const counts = { received: 0, reportDue: false, stream, duplicates: 0, badSignatures: 0 };
    ledgers.set(stream, { ...request.settings, ...counts, arrivals: [], failed: new Set() });
    tell({ kind: 'opened', stream });
  } else {
    const { arrivals, duplicates, badSignatures } = ledgers.get(stream)!;
    tell({ kind: 'reading', stream, reading: { arrivals, duplicates, badSignatures } });
  }
});
process.on('disconnect', () => process.exit());

const server = createServer({ noDelay: true }, serve).listen(
  { host: '127.0.0.1', port: 0, backlog: 4096 },
  () => tell({ kind: 'listening', port: (server.address() as AddressInfo).port }),
);
