import { StringDecoder } from 'node:string_decoder';
import { errors, type Dispatcher } from 'undici';
import { socketFailure } from './failure.ts';
import { StatusReader } from './status-reader.ts';

const BODY_CAP = 4_096;
const MALFORMED = [
  errors.HTTPParserError,
  errors.HeadersOverflowError,
  errors.ResponseContentLengthMismatchError,
];

export interface Response {
  statusCode: number;
  location: string | null;
  retryAfter: string | null;
  body: string;
}

function header(raw: Buffer[], name: string): string | null {
  for (let index = 0; index < raw.length; index += 2) {
    const candidate = raw[index];
    if (candidate?.length === name.length && candidate.toString('latin1').toLowerCase() === name) {
      return raw[index + 1]?.toString() ?? null;
    }
  }
  return null;
}

export interface ExchangeListener {
  /** `complete` says that the whole reply was read, so the connection can carry another. */
  onResponse(response: Response, complete: boolean): void;
  /** `silent` says that not one byte came back. */
  onFailure(error: Error, silent: boolean): void;
}

/** Collects one reply, and tells its listener once. After the status is known, nothing can make it a failure. */
export class Exchange implements Dispatcher.DispatchHandler {
  readonly statusReader = new StatusReader();
  #listener: ExchangeListener | null;
  #statusCode: number | null = null;
  #headers: Buffer[] = [];
  #chunks: Buffer[] = [];
  #size = 0;

  constructor(listener: ExchangeListener) {
    this.#listener = listener;
  }

  onConnect(): void {}

  onHeaders(statusCode: number, headers: Buffer[]): boolean {
    if (statusCode >= 200) {
      this.#statusCode = statusCode;
      this.#headers = headers;
    }
    return true;
  }

  onData(chunk: Buffer): boolean {
    this.#chunks.push(chunk);
    this.#size += chunk.length;
    if (this.#size > BODY_CAP) this.#end(null, false);
    return true;
  }

  onComplete(): void {
    this.#end(null, true);
  }

  onError(error: Error): void {
    if (MALFORMED.some((kind) => error instanceof kind)) this.#statusCode ??= this.statusReader.finalStatus;
    this.interrupt(error instanceof errors.InvalidArgumentError ? error : socketFailure('connection', error));
  }

  interrupt(error: Error): void {
    this.#end(error, false);
  }

  #end(error: Error | null, complete: boolean): void {
    const listener = this.#listener;
    if (!listener) return;
    this.#listener = null;
    if (this.#statusCode === null) {
      const failure = error ?? socketFailure('connection', new Error('The reply had no final status'));
      return listener.onFailure(failure, !this.statusReader.started);
    }
    const plain = this.#statusCode < 300;
    const response = {
      statusCode: this.#statusCode,
      location: plain ? null : header(this.#headers, 'location'),
      retryAfter: plain ? null : header(this.#headers, 'retry-after'),
      body: this.#body(),
    };
    listener.onResponse(response, complete);
  }

  #body(): string {
    if (this.#size === 0) return '';
    const bytes = Buffer.concat(this.#chunks, Math.min(this.#size, BODY_CAP));
    // The decoder holds back a character that the cap cut in two.
    return this.#size > BODY_CAP ? new StringDecoder().write(bytes) : bytes.toString();
  }
}
