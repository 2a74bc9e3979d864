export interface Line {
  /** From 1, as an editor counts. */
  number: number;
  /** Null if the line is too long, in which case it was never held in memory. */
  bytes: Buffer | null;
  /** How many bytes of the input end with this line. */
  offset: number;
}

const NEWLINE = 0x0a;

/** Yields the lines that each chunk completes. `readline` would hold a line of any length, and hide bad bytes. */
export async function* readLines(input: AsyncIterable<Buffer>, longest: number): AsyncGenerator<Line[]> {
  let parts: Buffer[] = [];
  let [length, number, offset] = [0, 0, 0];
  function add(part: Buffer): void {
    length += part.length;
    if (length <= longest) parts.push(part);
  }
  function finish(): Line {
    offset += length + 1;
    const line = { number: ++number, bytes: length <= longest ? Buffer.concat(parts) : null, offset };
    [parts, length] = [[], 0];
    return line;
  }

  for await (const chunk of input) {
    const lines: Line[] = [];
    let start = 0;
    for (let end; (end = chunk.indexOf(NEWLINE, start)) !== -1; start = end + 1) {
      add(chunk.subarray(start, end));
      lines.push(finish());
    }
    add(chunk.subarray(start));
    yield lines;
  }
  if (length > 0) yield [finish()];
}
