const LF = 0x0a;
const CR = 0x0d;
const ZERO = 0x30;
// Where the three digits are in "HTTP/1.1 200".
const STATUS_START = 9;
const STATUS_END = 12;

/**
 * Watches a reply's bytes on their way to undici, up to the final status, for two things undici does not do. It drops
 * the connection on a 100 that it did not ask for but skips any other 1xx, so a 100 is turned into a 102. And it tells
 * no status when the headers after it are malformed.
 */
export class StatusReader {
  /** Whether any of the reply has arrived. */
  started = false;
  finalStatus: number | null = null;
  #position = 0;
  #status = 0;
  #lineIsEmpty = false;
  #done = false;

  read(chunk: Buffer): void {
    this.started = true;
    for (let index = 0; index < chunk.length && !this.#done; index++) {
      const byte = chunk[index] as number;
      if (byte === CR || (byte === LF && this.#position === 0)) continue;
      const position = this.#position++;
      if (position >= STATUS_END) {
        if (byte === LF && this.#lineIsEmpty) this.#position = this.#status = 0;
        this.#lineIsEmpty = byte === LF && !this.#lineIsEmpty;
      } else if (position >= STATUS_START) {
        this.#status = this.#status * 10 + byte - ZERO;
        if (byte < ZERO || byte > ZERO + 9) this.#done = true;
        else if (position < STATUS_END - 1) continue;
        else if (this.#status === 100) chunk[index] = ZERO + 2;
        else if (this.#status >= 200) {
          this.finalStatus = this.#status;
          this.#done = true;
        }
      } else if (position < 5 && byte !== 'HTTP/'.charCodeAt(position)) {
        this.#done = true;
      }
    }
  }
}
